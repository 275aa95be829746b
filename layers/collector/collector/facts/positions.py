"""Where a flat is: at its own coordinates, or else about at the centre of its postcode."""

import gzip
import io
import math
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.facts.reader import Facts
from collector.http import urls
from collector.http.decoding import decode
from collector.http.hosts import Hosts
from collector.http.settings import ClientPolicy, HttpSettings
from collector.model import limits
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.secrets import Secrets
from collector.model.times import Clock, format_time, parse_time, utc_now

_GEONAMES = "https://download.geonames.org/export/zip"
_PAUSE = timedelta(hours=1)
KM_IN_A_DEGREE = 111.2
# How far a postcode reaches beyond the places that GeoNames lists for it.
_LEAST_RADIUS_KM = 2.0
# Where GeoNames has only the start of a postcode.
_STARTS = {"CA": "...", "IE": "...", "MT": "...", "NL": "....", "US": "....."}
_STARTS |= dict.fromkeys(("GB", "GG", "IM", "JE"), r".*(?=\d[A-Z]{2}$)")


class Position(NamedTuple):
    """A point, and how far from it the flat may be."""

    latitude: float
    longitude: float
    # 0 for a listing's own coordinates.
    radius_km: float = 0

    def km_to(self, other: "Position") -> float:
        """Between the two points, on a sphere."""
        ours, theirs = math.radians(self.latitude), math.radians(other.latitude)
        across = math.cos(ours) * math.cos(theirs) * math.cos(math.radians(self.longitude - other.longitude))
        return KM_IN_A_DEGREE * math.degrees(math.acos(min(1, math.sin(ours) * math.sin(theirs) + across)))


def coordinates_of(facts: Facts) -> Position | None:
    if facts.latitude is None or facts.longitude is None:
        return None
    return Position(facts.latitude, facts.longitude)


class Postcodes:
    """The centres of postcodes. A country's file is fetched when it is first needed, and kept in the archive.

    If it cannot be had, `warn` is told why, its postcodes have no centre, and nobody asks again for an hour.
    """

    def __init__(
        self,
        archive: Archive,
        warn: Callable[[str], None] = lambda message: None,
        now: Clock = utc_now,
        deadline: Deadline | None = None,
    ) -> None:
        self._deadline = deadline or Deadline()
        self._archive, self._warn, self._now = archive, warn, now
        self._centres: dict[str, dict[str, Position]] = {}
        self._failed_at: dict[str, datetime] = {}

    def position_of(self, facts: Facts, country: str | None) -> Position | None:
        if own := coordinates_of(facts):
            return own
        return self.centre_of(facts.postcode, country) if facts.postcode and country else None

    def centre_of(self, postcode: str, country: str) -> Position | None:
        centres, code = self.centres(country), _plain(postcode)
        start = re.match(_STARTS.get(country, ""), code)
        return centres.get(code) or (centres.get(start[0]) if start else None)

    def centres(self, country: str) -> dict[str, Position]:
        """By postcode. It is empty if the country's file could not be had."""
        if country not in self._centres and not self._is_recent(self._failed_at.get(country)):
            if places := self._kept(country):
                self._centres[country] = _centres_in(places)
            else:
                self._failed_at[country] = self._now()
        return self._centres.get(country, {})

    def _kept(self, country: str) -> bytes | None:
        key, failure_key = f"postcodes/{country}.tsv.gz", f"postcodes/{country}.failed"
        if kept := self._archive.get(key):
            return gzip.decompress(kept)
        when, _, problem = (self._archive.get(failure_key) or b"").decode().partition(" ")
        if not self._is_recent(parse_time(when)):
            try:
                places = _places_in(_fetched(country, self._deadline), country)
                self._archive.put(key, gzip.compress(places, mtime=0))
                return places
            except (SourceError, OSError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
                problem = str(error)
                self._archive.put(failure_key, f"{format_time(self._now())} {problem}".encode())
        self._warn(
            f"the postcodes of {country} could not be had, so they give no position for now: {problem}"
        )
        return None

    def _is_recent(self, failed_at: datetime | None) -> bool:
        return failed_at is not None and abs(self._now() - failed_at) < _PAUSE


def _fetched(country: str, deadline: Deadline) -> bytes:
    """A country's file, zipped or not."""
    if not (home := os.environ.get("COLLECTOR_POSTCODES", "").rstrip("/")):
        return _get(f"{_GEONAMES}/{country}.zip", (), deadline)
    home = home if urls.is_web_url(home) or urls.is_file_url(home) else Path(home).resolve().as_uri()
    # The user named this host, so it may be private.
    allowed = tuple(filter(None, [urlsplit(home).hostname]))
    try:
        return _get(f"{home}/{country}.zip", allowed, deadline)
    except SourceError:
        return _get(f"{home}/{country}.txt", allowed, deadline)


def _get(url: str, allow_private: tuple[str, ...], deadline: Deadline) -> bytes:
    from collector.http.client import Client  # it is slow to import

    settings, no_secrets = HttpSettings(allow_private=allow_private), Secrets(lambda name: "")
    with closing(Client(url, settings, ClientPolicy(), no_secrets, deadline, Hosts())) as client:
        return client.get(url).content


def _places_in(file: bytes, country: str) -> bytes:
    """The postcode, latitude and longitude of each place in one of GeoNames' files."""
    if file.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(file)) as archive, archive.open(f"{country}.txt") as member:
            file = member.read(limits.BODY_BYTES)
    places = set()
    for number, line in enumerate(decode(file).utf8.splitlines(), start=1):
        row = [cell.strip('" ') for cell in line.decode().split("\t")]
        if len(row) > 10 and row[0].upper() == country and row[9] and row[10]:
            north, east = map(_degrees, row[9:11])
            if not (abs(north) <= 90 and abs(east) <= 180):
                raise ValueError(f"line {number} has no latitude and longitude in its columns 10 and 11")
            places.add(f"{_plain(row[1])}\t{north}\t{east}\n")
    if not places:
        raise ValueError(f"no line is in GeoNames' format, with {country} first and tabs between columns")
    return "".join(sorted(places)).encode()


def _degrees(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _centres_in(places: bytes) -> dict[str, Position]:
    by_code = defaultdict(list)
    for code, latitude, longitude in (line.split("\t") for line in places.decode().splitlines()):
        by_code[code].append(Position(float(latitude), float(longitude)))
    centres = {}
    for code, points in by_code.items():
        centre = Position(median(x.latitude for x in points), median(x.longitude for x in points))
        centres[code] = centre._replace(radius_km=round(_LEAST_RADIUS_KM + max(map(centre.km_to, points)), 1))
    return centres


def _plain(postcode: str) -> str:
    """Without spaces, and without a country's prefix, as in "L-1234"."""
    return re.sub(r"^[A-Z]{1,2}-|[\s-]", "", postcode.strip().upper())
