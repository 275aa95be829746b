"""The metrics that the functions emit."""

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

NAMESPACE = "Collector"


def emit_metrics(**counts: int) -> None:
    """Emits counts, from the main thread only. None is by source, as each costs more than polling ten."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    for name, number in counts.items():
        metrics.add_metric(name, MetricUnit.Count, number)
    metrics.flush_metrics()
