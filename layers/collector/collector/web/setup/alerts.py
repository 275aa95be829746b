"""The screens of alerts: what each has sent, testing, pausing or deleting it, and making a new one."""

import csv
from typing import Any

from flask import Blueprint, current_app, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from collector.alerts.checking import WantedAlert
from collector.alerts.rule import Rule
from collector.alerts.stored import stored_alerts
from collector.app.add import check_name, free_name
from collector.app.alerts import (
    ChannelChoice,
    alert_documents,
    alert_toml,
    channels_in,
    draft_alert,
    new_ntfy_channel,
    send_test,
    send_tests,
)
from collector.app.configuration import Configuration
from collector.app.editing import appending, deleting, enabling
from collector.app.flats import find_flats
from collector.app.index.filters import Filter
from collector.app.status import statuses_of
from collector.model.errors import ConfigError
from collector.model.text import clip
from collector.web.query import RANGES, filter_of, number_or_text
from collector.web.redaction import redacted, redacted_flat
from collector.web.setup.common import config_path, current_setup, file_state, tell, why_idle
from collector.web.site import current_site

blueprint = Blueprint("alerts", __name__, url_prefix="/alerts")
_PHRASES = ("include", "require", "exclude")
_USUAL_REASONS = list(Rule.model_fields["on"].default)


@blueprint.get("")
def alerts() -> str:
    file, store = file_state(), current_site().store
    in_the_file = {alert.name for alert in file.configuration.alerts} if file.configuration else set()
    # The store keeps a deleted one, disabled.
    shown = [x for x in stored_alerts(store.archive).values() if x.is_enabled or x.name in in_the_file]
    return render_template(
        "setup/alerts.html",
        file=file,
        alerts=[(alert.rule, _document(alert.name)) for alert in shown],
        in_the_file=in_the_file,
        why_idle=why_idle(statuses_of(store)),
    )


@blueprint.post("/test")
def test() -> ResponseReturnValue:
    for result in send_tests(config_path(), current_site().location, request.form["name"]):
        if result.ok:
            flash(f"A test was sent to {result.channel}.")
        else:
            flash(f"The test did not reach {result.channel}: {clip(result.answer, 300)}", "bad")
    return redirect("/alerts", 303)


@blueprint.post("/<any(pause, resume, delete):verb>")
def edit(verb: str) -> ResponseReturnValue:
    name = request.form["name"]
    change = deleting("alerts", name) if verb == "delete" else enabling("alerts", name, verb == "resume")
    tell(f"The alert {name} is {verb}d.", current_setup().edit(change))
    return redirect("/alerts", 303)


def _document(name: str) -> Any:
    (document,) = alert_documents(current_site().store, name)
    return redacted(document, {message["source_id"] for message in document["messages"]})


@blueprint.route("/new", methods=["GET", "POST"])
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
    return {"passing": page._replace(flats=list(map(redacted_flat, page.flats))), "is_indexed": is_indexed}


def _save(configuration: Configuration, alert: WantedAlert) -> ResponseReturnValue:
    warnings = current_setup().edit(appending(alert_toml(configuration, alert)))
    tell(f"The alert {alert.name} is saved. It sends what happens from now on.", warnings)
    return redirect("/alerts", 303)
