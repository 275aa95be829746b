"""The screen New alert: filters, the stored flats that pass them, and where to send."""

import csv
from typing import Any

from flask import Blueprint, current_app, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from collector.alerts.checking import WantedAlert
from collector.alerts.rule import Rule
from collector.app.add import check_name, free_name
from collector.app.alerts import send_test
from collector.app.configuration import Configuration
from collector.app.editing import appending
from collector.app.flats import find_flats
from collector.app.index.filters import Filter
from collector.app.new_alert import ChannelChoice, alert_toml, channels_in, draft_alert, new_ntfy_channel
from collector.model.errors import ConfigError
from collector.web.query import RANGES, filter_of, number_or_text
from collector.web.setup.common import current_setup, tell
from collector.web.site import current_site

blueprint = Blueprint("new_alert", __name__)

_PHRASES = ("include", "require", "exclude")
_USUAL_REASONS = list(Rule.model_fields["on"].default)


@blueprint.route("/alerts/new", methods=["GET", "POST"])
def new_alert() -> ResponseReturnValue:
    configuration = current_setup().configuration()
    channels = channels_in(configuration)
    ntfy = _offered_ntfy(channels)
    shown: dict[str, Any] = {}
    if request.method == "POST":
        keys, name = _keys_in(request.form), request.form.get("name", "").strip()
        chosen = request.form.getlist("to")
    else:
        keys, chosen = filter_of(request.args).alert_keys(), [next(iter(channels), ntfy.key)]
        name = free_name("my-search", {alert.name.lower() for alert in configuration.alerts})
    try:
        shown |= _passing(draft_alert(configuration, "draft", keys, [ntfy]))
    except ConfigError as error:
        shown["filter_mistake"] = str(error)
    try:
        if "test" in request.form or "save" in request.form:
            check_name(name, {alert.name for alert in configuration.alerts}, "an alert")
            alert = draft_alert(configuration, name, keys, _chosen(chosen, channels | {ntfy.key: ntfy}))
            if "save" in request.form:
                return _save(configuration, alert)
            shown["tests"] = [send_test(name, alert.rule, channel) for channel in alert.rule.to]
    except ConfigError as error:
        shown["refusal"] = str(error)
    tables = [source.table for source in configuration.sources if "facts" in source.options]
    page = render_template(
        "setup/new_alert.html",
        keys={"on": _USUAL_REASONS} | keys,
        name=name,
        sources=list(dict.fromkeys([*tables, *keys.get("sources", ())])),
        channels=channels,
        ntfy=ntfy,
        chosen=chosen,
        **shown,
    )
    return page, 422 if "refusal" in shown else 200


def _offered_ntfy(channels: dict[str, ChannelChoice]) -> ChannelChoice:
    """The same topic until the file has it, since a phone may reload the form after subscribing."""
    offered: ChannelChoice | None = current_app.extensions.get("ntfy")
    if offered is None or offered.key in channels:
        offered = current_app.extensions["ntfy"] = new_ntfy_channel()
    return offered


def _keys_in(form: MultiDict[str, str]) -> dict[str, Any]:
    """The alert's keys but for `to`, without those that are as by default. They are yet to be checked."""
    keys: dict[str, Any] = {"sources": form.getlist("sources")}
    for name in RANGES:
        typed = {end: form.get(f"{name}.{end}", "").strip() for end in ("min", "max")}
        keys[name] = {end: number_or_text(text) for end, text in typed.items() if text}
    for name in _PHRASES:
        cells = next(csv.reader([" ".join(form.get(name, "")[:10_000].split())], skipinitialspace=True))
        keys[name] = [cell.strip() for cell in cells if cell.strip()]
    keys["unknown"] = form.get("unknown")
    reasons = form.getlist("on")
    return {name: x for name, x in keys.items() if x} | ({} if reasons == _USUAL_REASONS else {"on": reasons})


def _chosen(keys: list[str], channels: dict[str, ChannelChoice]) -> list[ChannelChoice]:
    if not keys:
        raise ConfigError("choose where to send it")
    if not channels.keys() >= set(keys):
        raise ConfigError("the channels have changed since this form was opened. Choose again")
    return [channels[key] for key in dict.fromkeys(keys)]


def _passing(alert: WantedAlert) -> dict[str, Any]:
    site = current_site()
    is_indexed = site.refresh_index().is_done
    page = find_flats(site.index, Filter(sources=tuple(alert.source_ids), rule=alert.rule), limit=12)
    flats = [site.redaction.of_flat(flat, alert.sources) for flat in page.flats]
    return {"passing": page._replace(flats=flats), "is_indexed": is_indexed}


def _save(configuration: Configuration, alert: WantedAlert) -> ResponseReturnValue:
    warnings = current_setup().edit(appending(alert_toml(configuration, alert)))
    tell(f"The alert {alert.name} is saved. It sends what happens from now on.", warnings)
    return redirect("/alerts", 303)
