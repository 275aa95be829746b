"""Fetches one date's exports. The dashboard's failures mostly answer 200, so each reply is judged."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from collector.http.messages import Http, Response
from collector.http.retry import Refusal
from collector.model.errors import HttpError, SourceError
from collector.toastmasters import queries
from collector.toastmasters.periods import Footer
from collector.toastmasters.queries import Edition, Query
from collector.toastmasters.reports import SUMMARY, BadReport, NoSuchData, Report, ReportTable, read_table

_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")


@dataclass(frozen=True, kw_only=True)
class Dashboard:
    """The dashboard, as it is asked about one date."""

    http: Http
    root: str
    day: date
    today: date
    log: Callable[[str], None] = lambda message: None

    def summary(self) -> tuple[ReportTable, Edition]:
        misses: list[SourceError] = []
        for query in queries.summary_queries(self.day, self.today):
            try:
                table = self._fetch(SUMMARY, None, query, None)
            except SourceError as error:
                if not _may_be_elsewhere(error):
                    raise
                misses.append(error)
            else:
                return table, Edition(query, table.footer)
        reasons = "; ".join(dict.fromkeys(map(str, misses)))
        raise SourceError(f"the dashboard gave no summary for {self.day}: {reasons}", kind=misses[0].kind)

    def report(self, report: Report, district: str, edition: Edition) -> ReportTable:
        misses: list[BadReport] = []
        for query in queries.district_queries(edition, self.day, self.today):
            try:
                return self._fetch(report, district, query, edition.footer)
            except BadReport as error:
                misses.append(error)
                if not isinstance(error, NoSuchData):
                    break
        raise BadReport(f"the {report.stem} reply was refused: {misses[0]}")

    def _fetch(
        self, report: Report, district: str | None, query: Query, summary: Footer | None
    ) -> ReportTable:
        url = query.url(self.root, report, district)
        self.log(f"GET {url}")
        table = read_table(report, self.http.request("GET", url, check=_refuse_error_page).content, district)
        queries.check_footer(table.footer, summary, query, self.day)
        return table


def _may_be_elsewhere(error: SourceError) -> bool:
    """Whether another path may have the year. A 500 or an error page is also how the dashboard says so."""
    must_wait = isinstance(error, Refusal) or (isinstance(error, HttpError) and error.retry_after)
    return error.kind in ("request", "server", "shape") and not must_wait


def _refuse_error_page(reply: Response) -> None:
    """Fails an HTML page as a server's error, since these come and go like a 500."""
    if _MARKUP.match(reply.content):
        raise SourceError("the dashboard sent an HTML page in place of the CSV", kind="server")
