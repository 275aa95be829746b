"""The log lines of the functions and the daemons. Fields go with each call, which is safe across threads."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

from aws_lambda_powertools import Logger

from collector.collect.claim import NOT_IN_STORE
from collector.collect.job import HELD
from collector.http.urls import shown
from collector.model.followup import follow_up_of
from collector.model.report import FollowUpReport, SourceReport, Summary
from collector.model.task import Task
from collector.schedule.tick import STORE_FAILED

_SOURCES_IN_A_LINE = 500
_SOURCES_NAMED_IN_AN_OUTAGE = 10


def log_summary(logger: Logger, summary: Summary, already_logged: Collection[str] = ()) -> None:
    """Logs a tick, all but an outage. The caller gives that one line, however many sources met it."""
    if summary.outage is None:
        _log_tick(logger, summary, already_logged)
        return
    has_news = any(report.outcome != "skipped" and not met_an_outage(report) for report in summary.sources)
    if has_news or any(report.done or report.given_up for report in summary.follow_ups):
        reached = [report for report in summary.sources if report.reason != STORE_FAILED]
        held_up = {report.id for report in reached if met_an_outage(report)}
        _log_tick(logger, replace(summary, sources=reached), held_up.union(already_logged))


def met_an_outage(report: SourceReport) -> bool:
    return report.reason == STORE_FAILED or bool(report.error and report.error.kind in ("store", "queue"))


def outage_fields(reports: Sequence[SourceReport]) -> dict[str, Any]:
    """The fields of an outage's line: how many sources met it, and the first few of them."""
    source_ids = [report.id for report in reports if met_an_outage(report)]
    return {"source_count": len(source_ids), "sources": source_ids[:_SOURCES_NAMED_IN_AN_OUTAGE]}


def _log_tick(logger: Logger, summary: Summary, already_logged: Collection[str]) -> None:
    run_id = summary.run_id
    if not summary.has_enabled_sources:
        logger.warning("No enabled sources", run_id=run_id)
    alike: dict[str | None, list[str]] = defaultdict(list)
    for report in summary.sources:
        if report.outcome in ("skipped", "queued"):
            alike[report.reason].append(report.id)
        elif report.id not in already_logged:
            log_source(logger, report, run_id=run_id)
    for reason, source_ids in alike.items():
        for start in range(0, len(source_ids), _SOURCES_IN_A_LINE):
            sources = source_ids[start : start + _SOURCES_IN_A_LINE]
            if reason:
                # Ticks overlap, so each one meets the polls that an earlier one is still running.
                log = logger.info if reason == HELD else logger.warning
                log("Sources skipped", run_id=run_id, reason=reason, sources=sources)
            else:
                logger.info("Sources queued", run_id=run_id, correlation_id=run_id, sources=sources)
    log_follow_ups(logger, summary.follow_ups, run_id)
    logger.info(
        "Tick finished",
        run_id=run_id,
        status=summary.status,
        duration_ms=summary.duration_ms,
        totals=summary.totals,
    )


def log_tasks(logger: Logger, tasks: Sequence[Task], summary: Summary, *, if_foreign: str = "") -> None:
    """Logs a line for each task. `if_foreign` is the error for one whose source is not in the store."""
    reports = {report.id: report for report in summary.sources}
    log_follow_ups(logger, summary.follow_ups, summary.run_id)
    for task in (task for task in tasks if not follow_up_of(task.url_id)):
        report = reports.pop(task.url_id, None)
        fields = {
            "run_id": summary.run_id,
            "task_id": task.id,
            "correlation_id": task.correlation_id,
            "attempt": task.attempt,
        }
        if report and report.outcome != "skipped":
            log_source(logger, report, **fields)
        else:
            reason = report.reason if report else "its slot has been run"
            fields |= {"error": if_foreign} if if_foreign and reason == NOT_IN_STORE else {}
            log = logger.error if reason == NOT_IN_STORE else logger.info
            log("Task skipped", extra={"source_id": task.url_id, "reason": reason, **fields})


def log_follow_ups(logger: Logger, reports: Sequence[FollowUpReport], run_id: str) -> None:
    for report in reports:
        if report.given_up:
            logger.error("Follow-up work given up", run_id=run_id, follow_up=asdict(report))
        elif report.error:
            logger.warning("Follow-up work put off", run_id=run_id, follow_up=asdict(report))
        else:
            logger.info("Follow-up work done", run_id=run_id, follow_up=asdict(report))


def log_source(logger: Logger, report: SourceReport, **context: Any) -> None:
    fields = {name: value for name, value in report.as_json().items() if value not in (None, [])} | context
    if report.label not in (None, report.id):
        fields["url"] = shown(str(report.label))
    fields["source_id"] = fields.pop("id")
    if report.error:
        logger.error("Source failed", **fields)
    elif report.warnings:
        logger.warning("Source ran with warnings", **fields)
    else:
        logger.info("Source ran", **fields)
