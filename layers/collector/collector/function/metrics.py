"""Metrics. Written from the main thread only, since Powertools takes no locks."""

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

NAMESPACE = "Collector"


def emit_metrics(**counts: int) -> None:
    """There are few, and none has a source dimension: each costs more than polling ten sources."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    for name, number in counts.items():
        metrics.add_metric(name, MetricUnit.Count, number)
    metrics.flush_metrics()
