"""The screens that show flats: the list, one flat, the map and the market."""

import math
import os
from typing import Any

from flask import (
    Blueprint,
    Response,
    abort,
    redirect,
    render_template,
    request,
    send_from_directory,
    url_for,
)
from flask.typing import ResponseReturnValue
from msgspec.structs import replace
from xstatic.pkg import leaflet, leaflet_markercluster

from collector.alerts.prices import is_cheaper
from collector.app.flats import Flat, filter_choices, find_flats, flat_in_full, flat_map, flat_of
from collector.app.market import MOST_ROOMS, markets
from collector.facts.positions import Position
from collector.model.source import label_of
from collector.model.times import utc_now
from collector.web import query
from collector.web.charts import line_chart
from collector.web.redaction import redacted, redacted_flat, redacted_id
from collector.web.site import current_site, stored_source
from collector.web.wording import money

blueprint = Blueprint("flats", __name__)

_PAGE_SIZE = 24
_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_GONE = "That flat is not in the store. It may have been purged."


@blueprint.before_request
def refresh_index() -> ResponseReturnValue | None:
    """A build that takes long shows its progress, and each reload of that page takes it further."""
    if request.endpoint in ("flats.library", "flats.card"):
        return None
    if not (progress := current_site().refresh_index()).is_done:
        return render_template("indexing.html", progress=progress), 202
    query.note_visit()
    return None


@blueprint.context_processor
def helpers() -> dict[str, Any]:
    return {
        "query": query,
        "price_before_cut": _price_before_cut,
        "line_chart": line_chart,
        "now": utc_now,
        "source_label": lambda name: label_of(source) if (source := stored_source(name)) else name,
        "tiles": os.environ.get("COLLECTOR_TILES") or _TILES,
    }


@blueprint.get("/")
def flats() -> ResponseReturnValue:
    index, sort = current_site().index, request.args.get("sort", "")
    sort = sort if sort in query.SORTS else ""
    number, wanted = max(request.args.get("page", 1, type=int), 1), query.filter_of(request.args)
    page = find_flats(
        index,
        wanted,
        sort=sort.removeprefix("-") or None,
        reverse=sort.startswith("-"),
        offset=(number - 1) * _PAGE_SIZE,
        limit=_PAGE_SIZE,
    )
    if number > 1 and not page.flats:  # as when the last page's only flat has been hidden
        return redirect(f"/{query.query_with(page=math.ceil(page.total / _PAGE_SIZE))}")
    news = find_flats(index, query.filter_of(request.args, view="new"), limit=0)
    shown = list(map(redacted_flat, page.flats))
    return _filtered("flats.html", page=page, flats=shown, number=number, news=news)


@blueprint.get("/flat")
def flat() -> str:
    index = current_site().index
    whole = flat_in_full(index, request.args["source"], request.args["id"]) or abort(404, _GONE)
    shown, text = redacted_flat(whole.flat), redacted(whole.description, whole.flat.source_ids)
    pins = [_pin(whole.flat, whole.position)] if whole.position else []
    return render_template("flat.html", flat=shown, whole=whole, text=text, pins=pins)


@blueprint.get("/flat/card")
def card() -> str:
    """What a pin of the map opens."""
    found = flat_of(current_site().index, request.args["source"], request.args["id"]) or abort(404, _GONE)
    return render_template("card.html", flat=redacted_flat(found))


@blueprint.get("/map")
def map_of_flats() -> str:
    found = flat_map(current_site().index, query.filter_of(request.args))
    return _filtered("map.html", found=found, pins=[_pin(*point) for point in found.points])


@blueprint.get("/market")
def market() -> str:
    found = markets(current_site().index, query.filter_of(request.args))
    return _filtered("market.html", markets=found, most_rooms=MOST_ROOMS)


@blueprint.get("/library/<any(leaflet, clusters):package>/<path:name>")
def library(package: str, name: str) -> Response:
    """Leaflet's files, from the packages that were installed with Collector."""
    return send_from_directory((leaflet if package == "leaflet" else leaflet_markercluster).BASE_DIR, name)


def _filtered(template: str, **values: object) -> str:
    """Draws a screen that has the filters, which the navigation then carries to the others."""
    choices = filter_choices(current_site().index)
    return render_template(template, choices=choices, kept_query=query.query_with(), **values)


def _pin(flat: Flat, position: Position) -> dict[str, object]:
    return {
        "at": [position.latitude, position.longitude],
        "km": position.radius_km,
        "label": money(flat.facts.price, flat.facts.currency) if flat.facts.price else "No price",
        "price": flat.facts.price,
        "unit": f"{flat.facts.currency} {flat.facts.period}",
        "saved": flat.mark.saved,
        "card": url_for("flats.card", source=flat.source_id, id=redacted_id(flat)),
    }


def _price_before_cut(flat: Flat) -> float | None:
    return flat.first_price if is_cheaper(flat.facts, replace(flat.facts, price=flat.first_price)) else None
