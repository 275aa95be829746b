"""Logs and metrics. Written from the main thread only, since Powertools takes no locks."""

from dataclasses import asdict

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from collector.model.report import SourceReport, Summary

NAMESPACE = "Collector"
_SKIPS_IN_A_LINE = 500


def log_summary(logger: Logger, summary: Summary) -> None:
    if not summary.has_enabled_sources:
        logger.warning("No enabled sources")
    skipped: dict[str | None, list[str]] = {}
    for report in summary.sources:
        if report.outcome == "skipped":
            skipped.setdefault(report.reason, []).append(report.id)
        else:
            _log_source(logger, report)
    for reason, source_ids in skipped.items():
        for start in range(0, len(source_ids), _SKIPS_IN_A_LINE):
            logger.warning(
                "Sources skipped", reason=reason, sources=source_ids[start : start + _SKIPS_IN_A_LINE]
            )
    logger.info(
        "Tick finished", status=summary.status, duration_ms=summary.duration_ms, totals=summary.totals
    )


def _log_source(logger: Logger, report: SourceReport) -> None:
    fields = {name: value for name, value in asdict(report).items() if value not in (None, [])}
    fields["source_id"] = fields.pop("id")
    if report.error:
        logger.error("Source failed", **fields)
    elif report.warnings:
        logger.warning("Source ran with warnings", **fields)
    else:
        logger.info("Source ran", **fields)


def emit_metrics(**counts: int) -> None:
    """There are few, and none has a source dimension: each costs more than polling ten sources."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    for name, number in counts.items():
        metrics.add_metric(name, MetricUnit.Count, number)
    metrics.flush_metrics()
