"""What a snapshot says: each district's clubs, areas and divisions, and the ranking of districts. Pure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter

from collector.model.errors import SourceError
from collector.toastmasters import cells
from collector.toastmasters.districts import canonical
from collector.toastmasters.reports import (
    CLUBS,
    DIVISIONS,
    PAYMENTS,
    BadReport,
    Fields,
    Record,
    Report,
    ReportTable,
    read_table,
)

_ID: Fields = {"clubId": ("Club", cells.club_number)}
_PLACE: Fields = {"divisionId": ("Division", cells.code), "areaId": ("Area", cells.code)}
_CLUB: Fields = {
    "clubName": ("Club Name", cells.text),
    **_PLACE,
    "status": ("Club Status", cells.text),
    "membershipBase": ("Mem. Base", cells.count),
    "activeMembers": ("Active Members", cells.count),
    "goalsMet": ("Goals Met", cells.count),
    "successPlanSubmitted": ("CSP", cells.flag),
    "distinguishedStatus": ("Club Distinguished Status", cells.recognition),
}
_PAYMENTS: Fields = {
    "newPayments": ("New", cells.count),
    "latePayments": ("Late Ren.", cells.count),
    "octoberPayments": ("Oct. Ren.", cells.count),
    "aprilPayments": ("Apr. Ren.", cells.count),
    "charterPayments": ("Total Chart", cells.count),
    "totalPayments": ("Total to Date", cells.count),
    "charterDate": ("Charter Date/Suspend Date", cells.charter_date),
    "suspendDate": ("Charter Date/Suspend Date", cells.suspend_date),
}
_VISITS: Fields = {
    "novemberVisit": ("Nov Visit award", cells.flag),
    "mayVisit": ("May Visit award", cells.flag),
}
# The division report repeats an area's and a division's standing in the row of each of their clubs.
_STANDING: dict[str, Fields] = {
    level: {
        "clubBase": (f"{level} Club Base", cells.count),
        "paidClubs": (f"Total Paid {level} Clubs", cells.count),
        "distinguishedStatus": (f"Distinguished {level}", cells.recognition),
    }
    for level in ("Area", "Division")
}
_DISTRICT: Fields = {
    "districtId": ("District", canonical),
    "region": ("Region", cells.code),
    "paidClubs": ("Paid Clubs", cells.count),
    "paidClubBase": ("Paid Club Base", cells.count),
    "clubGrowthPercent": ("% Club Growth", cells.number),
    "totalPayments": ("Total YTD Payments", cells.count),
    "paymentBase": ("Payment Base", cells.count),
    "paymentGrowthPercent": ("% Payment Growth", cells.number),
    "activeClubs": ("Active Clubs", cells.count),
    "distinguishedClubs": ("Total Distinguished Clubs", cells.count),
    "selectDistinguished": ("Select Distinguished Clubs", cells.count),
    "presidentsDistinguished": ("Presidents Distinguished Clubs", cells.count),
    "smedleyDistinguished": ("Smedley Distinguished Clubs", cells.count),
}
_RANKED_BY = {
    "clubsRank": "clubGrowthPercent",
    "paymentsRank": "paymentGrowthPercent",
    "distinguishedRank": "distinguishedPercent",
}


def normalise(district: str, files: Mapping[Report, bytes]) -> Record:
    """A district's snapshot. The club report says which clubs there are, and what others lack is None."""
    warnings: list[str] = []
    table_of = cache(lambda report: read_table(report, files[report], district))

    def by_club(report: Report, fields: Fields) -> dict[str, Record]:
        """A report's records. Whatever is wrong with it names its file."""
        name = report.file_name(district)
        try:
            return table_of(report).records({**_ID, **fields}, lambda x: warnings.append(f"{name}: {x}"))
        except SourceError as error:
            raise BadReport(f"{name}: {error}") from None

    payments, visits = by_club(PAYMENTS, _PAYMENTS), by_club(DIVISIONS, _VISITS)
    clubs = [
        club | _pick(payments.get(club_id), _PAYMENTS) | _pick(visits.get(club_id), _VISITS)
        for club_id, club in by_club(CLUBS, _CLUB).items()
    ]
    divisions = _groups(clubs, by_club, "Division", ["divisionId"])
    areas = _groups(clubs, by_club, "Area", ["divisionId", "areaId"])
    return {
        "districtId": district,
        "totals": _totals(clubs),
        "divisions": divisions,
        "areas": areas,
        "clubs": clubs,
        # The division report is read more than once.
        "warnings": list(dict.fromkeys(warnings)),
    }


def _groups(
    clubs: Sequence[Record],
    by_club: Callable[[Report, Fields], dict[str, Record]],
    level: str,
    keys: Sequence[str],
) -> list[Record]:
    def place(record: Record) -> tuple[str, ...]:
        return tuple(record[key] or "" for key in keys)

    fields = _STANDING[level]
    standing = {place(row): row for row in by_club(DIVISIONS, {**_PLACE, **fields}).values()}
    members: dict[tuple[str, ...], list[Record]] = {}
    for club in clubs:
        members.setdefault(place(club), []).append(club)
    return [
        _pick(group[0], keys) | _pick(standing.get(where), fields) | _totals(group)
        for where, group in sorted(members.items())
    ]


def _totals(clubs: Sequence[Record]) -> Record:
    sums = ("membershipBase", "activeMembers", "totalPayments")
    return {
        "clubCount": len(clubs),
        "distinguishedClubs": sum(club["distinguishedStatus"] in cells.RECOGNITIONS for club in clubs),
        **{name: sum(club[name] or 0 for club in clubs) for name in sums},
    }


def _pick(record: Record | None, names: Iterable[str]) -> Record:
    return {name: record[name] if record else None for name in names}


def rank(summary: ReportTable) -> list[Record]:
    """Ranks the districts by a Borda count, best first. Those that tie are in order of club growth."""
    districts = list(summary.records(_DISTRICT).values())
    for district in districts:
        # The summary's own column is rounded, and in some years divides by another number.
        clubs, base = district["distinguishedClubs"] or 0, district["paidClubBase"]
        district["distinguishedPercent"] = clubs / base * 100 if base else 0.0
    scores = [0] * len(districts)
    for name, field in _RANKED_BY.items():
        ranks = _ranks([district[field] or 0 for district in districts])
        tells_them_apart = max(ranks) > 1
        for position, place in enumerate(ranks):
            districts[position][name] = place
            scores[position] += len(districts) - place + 1 if tells_them_apart else 0
    for district, score, place in zip(districts, scores, _ranks(scores), strict=True):
        district.update(aggregateScore=score, overallRank=place)
    return sorted(districts, key=itemgetter("overallRank", "clubsRank"))


def _ranks(values: Sequence[float]) -> list[int]:
    return [1 + sum(other > value for other in values) for value in values]
