"""Where RESO, BLM and schema.org keep each fact, for sources whose `facts` table does not say."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from collector.facts.numbers import settled
from collector.facts.vocabulary import AREA_UNITS, spelling_of
from collector.model.countries import COUNTRIES

# Those of RESO's enumeration without their space, and UN/CEFACT's codes.
_UNIT_CODES = {"squarefeet": "sqft", "squaremeters": "sqm", "ftk": "sqft", "mtk": "sqm", "ydk": "sqyd"}
# The keys under which a listing's node goes on describing the same home or its offer.
_PARTS = ("mainEntity", "about", "item", "itemOffered", "object", "offers", "accommodationFloorPlan")
_STREET = ("StreetNumber", "StreetDirPrefix", "StreetName", "StreetSuffix", "StreetDirSuffix")
# By LET_RENT_FREQUENCY. A rent by the quarter or by the person has no period here.
_BLM_PERIODS = {"0": "week", "1": "month", "": "month", "3": "year"}
_MOST_LEVELS = 4
# What a page says of the site and its owner, whose name and address are not the listing's.
_NOT_LISTINGS = {
    *("BreadcrumbList", "Corporation", "FAQPage", "ImageObject", "ItemList", "LocalBusiness", "Person"),
    *("Organization", "RealEstateAgent", "SearchAction", "SiteNavigationElement", "VideoObject", "WebSite"),
}
_PAGES = frozenset({"WebPage", "ItemPage"})


class StandardValues(NamedTuple):
    """What a record's standard fields hold."""

    values: dict[str, Any]
    # In square metres, for an area that is a bare number. 0 stands for a unit that is unknown here.
    area_unit: float | None
    country: str | None


Standard = Callable[[dict[str, Any]], StandardValues | None]


def reso(record: dict[str, Any]) -> StandardValues:
    """The fields of the Data Dictionary's Property resource."""
    get, kind = record.get, str(record.get("PropertyType", "lease")).lower()
    is_let = "lease" in kind or "rent" in kind or not get("ListPrice")
    has_living_area = bool(get("LivingArea"))
    country = _country(get("Country"))
    unit = _unit(get("LivingAreaUnits" if has_living_area else "BuildingAreaUnits"))
    values = {
        "description": get("PublicRemarks"),
        "address": get("UnparsedAddress") or " ".join(str(get(part)) for part in _STREET if get(part)),
        "postcode": get("PostalCode"),
        "city": get("City"),
        "district": get("SubdivisionName") or get("CityRegion"),
        "listed_at": get("OnMarketDate") or get("ListingContractDate"),
        "agent": get("ListAgentFullName") or get("ListOfficeName"),
        "image": _first_photo(get("Media")),
        "price": get("ListPrice") or get("LeaseAmount") or get("TotalActualRent"),
        "period": get("LeaseAmountFrequency") if is_let else None,
        "area": get("LivingArea" if has_living_area else "BuildingAreaTotal"),
        "rooms": get("RoomsTotal"),
        "bedrooms": get("BedroomsTotal"),
        "latitude": get("Latitude"),
        "longitude": get("Longitude"),
    }
    # The standard is North America's.
    is_in_feet = unit is None and (country is None or COUNTRIES[country].area_unit == "sqft")
    return StandardValues(values, AREA_UNITS["sqft"] if is_in_feet else unit, country)


def blm(record: dict[str, Any]) -> StandardValues | None:
    """The columns of Rightmove's BLM. None for the row of any other table."""
    if "AGENT_REF" not in record:
        return None

    def cell(name: str) -> str:
        return str(record.get(name, "")).strip()

    # Without a type, only a stated frequency shows that it is no sale.
    is_let = cell("TRANS_TYPE_ID") == "2" or (not cell("TRANS_TYPE_ID") and cell("LET_RENT_FREQUENCY"))
    values = {
        "title": cell("SUMMARY"),
        "description": cell("DESCRIPTION"),
        "address": cell("DISPLAY_ADDRESS") or f"{cell('ADDRESS_1')} {cell('ADDRESS_2')}",
        "postcode": f"{cell('POSTCODE1')} {cell('POSTCODE2')}",
        "city": cell("TOWN"),
        # Anything else names a file that was sent along.
        "image": cell("MEDIA_IMAGE_00") if "://" in cell("MEDIA_IMAGE_00") else None,
        "price": cell("PRICE"),
        "period": _BLM_PERIODS.get(cell("LET_RENT_FREQUENCY")) if is_let else None,
        "bedrooms": cell("BEDROOMS"),
        "latitude": cell("LATITUDE"),
        "longitude": cell("LONGITUDE"),
    }
    return StandardValues(values, None, None)


def schema_org(record: dict[str, Any]) -> StandardValues:
    """The properties of one node, and of the offer and the home that it holds."""
    return _stated(_merged([record]))


def schema_org_page(record: dict[str, Any]) -> StandardValues:
    """The properties of all the nodes of a page that the `sitemap` connector has stored."""
    nodes = [
        node for block in _objects(record.get("jsonld")) for node in _objects(block.get("@graph", block))
    ]
    about_it = [node for node in nodes if _NOT_LISTINGS.isdisjoint(_types(node))]
    # A page may also describe similar homes, in nodes of the same type.
    firsts = {_types(node): node for node in reversed(about_it)}
    ordered = [node for node in about_it if firsts[_types(node)] is node]
    ordered.sort(key=lambda node: not _PAGES.isdisjoint(_types(node)))
    return _stated({"name": record.get("title")} | _merged(ordered))


def _merged(nodes: list[dict[str, Any]]) -> dict[str, Any]:
    """The properties of nodes and their parts. The outermost and first wins."""
    merged: dict[str, Any] = {}
    for part in reversed([part for node in nodes for part in _parts(node, _MOST_LEVELS)]):
        merged.update(item for item in part.items() if item[1] or item[1] == 0)
    return merged


def _parts(node: dict[str, Any], levels: int) -> Iterator[dict[str, Any]]:
    yield node
    for key in _PARTS if levels else ():
        if key in node and (part := _first(node[key])):
            yield from _parts(part, levels - 1)


def _stated(node: dict[str, Any]) -> StandardValues:
    get = node.get
    place = _first(get("location") or get("contentLocation") or get("containedInPlace"))
    written_address = get("address") or place.get("address")
    address, geo = _first(written_address), _first(get("geo") or place.get("geo"))
    terms, size = _first(get("priceSpecification")), _first(get("floorSize"))
    per = _first(terms.get("referenceQuantity")) or terms or node
    agent = get("seller") or get("offeredBy") or get("broker") or get("provider") or get("landlord")
    values = {
        "title": get("name") or get("headline"),
        "description": get("description"),
        "address": address.get("streetAddress") if address else written_address,
        "postcode": address.get("postalCode"),
        "city": address.get("addressLocality"),
        "agent": _inner(agent, "name"),
        "listed_at": get("datePosted") or get("datePublished"),
        "image": _inner(get("image") or get("photo") or get("primaryImageOfPage"), "contentUrl", "url"),
        "price": get("price") or get("lowPrice") or terms.get("price") or terms.get("minPrice"),
        "currency": get("priceCurrency") or terms.get("priceCurrency"),
        "period": per.get("value", 1) in (1, "1") and (per.get("unitCode") or per.get("unitText")),
        "area": _inner(get("floorSize"), "value", "minValue"),
        "rooms": _inner(get("numberOfRooms"), "value", "minValue"),
        "bedrooms": _inner(get("numberOfBedrooms", get("numberOfBedroomsTotal")), "value", "minValue"),
        "latitude": geo.get("latitude", get("latitude")),
        "longitude": geo.get("longitude", get("longitude")),
    }
    values["period"] = values["period"] or terms.get("billingDuration")
    for fact in ("price", "area"):
        # The standard's point is a decimal one, but sites do write 1.250 for a rent.
        if type(number := settled(values[fact], ".")) is float and number >= 20:
            values[fact] = number
    if _unit(per.get("unitCode") or per.get("unitText")):  # a price per square metre
        values["price"] = None
    unit = _unit(size.get("unitCode")) or _unit(size.get("unitText") or size.get("unitCode"))
    return StandardValues(values, unit, _country(_inner(address.get("addressCountry"), "name")))


def _objects(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [node for item in value for node in _objects(item)]
    return [value] if isinstance(value, dict) else []


def _first(value: Any) -> dict[str, Any]:
    first = value[0] if type(value) is list and value else value
    return first if type(first) is dict else {}


def _inner(value: Any, *keys: str) -> Any:
    """A property's value, which can be plain, or held in a node under one of the keys."""
    node = _first(value)
    return next((node[key] for key in keys if key in node), None) if node else value


def _types(node: dict[str, Any]) -> frozenset[str]:
    written = node.get("@type")
    names = written if isinstance(written, list) else [written]
    return frozenset(str(name).replace(":", "/").rpartition("/")[2] for name in names)


def _first_photo(media: Any) -> Any:
    photos = [
        item for item in _objects(media) if item.get("MediaCategory") in (None, "Photo", "Property Photo")
    ]
    first = min(photos, key=lambda item: order if type(order := item.get("Order")) is int else 0, default={})
    return first.get("MediaURL")


def _unit(name: Any) -> float | None:
    if not (name and isinstance(name, str)):
        return None
    spelling = spelling_of(name.replace("2", "²"))
    return (
        1.0 if spelling.startswith("square met") else AREA_UNITS.get(_UNIT_CODES.get(spelling, spelling), 0)
    )


def _country(code: Any) -> str | None:
    return code if isinstance(code, str) and code in COUNTRIES else None
