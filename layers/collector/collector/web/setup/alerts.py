"""The screen Alerts: what each has sent, and testing, pausing or deleting it."""

from typing import Any

from flask import Blueprint, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from collector.alerts.stored import stored_alerts
from collector.app.alerts import alert_documents, send_tests
from collector.app.editing import deleting, enabling
from collector.app.status import statuses_of
from collector.model.text import clip
from collector.web.setup.common import config_path, current_setup, file_state, tell, why_idle
from collector.web.site import current_site

blueprint = Blueprint("alerts", __name__, url_prefix="/alerts")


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


def _document(name: str) -> dict[str, Any]:
    site = current_site()
    (document,) = alert_documents(site.store, name)
    sources = map(site.store.sources.get, {message["source_id"] for message in document["messages"]})
    return site.redaction.of(document, list(filter(None, sources)))
