"""The screen Sources: how each is doing, and polling or pausing it."""

from flask import Blueprint, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from collector.app.editing import enabling
from collector.app.run import request_poll
from collector.app.status import status_documents, statuses_of
from collector.model.secrets import without_written_keys
from collector.model.source import label_of
from collector.model.times import utc_now
from collector.stores.locations import is_stack
from collector.web.setup.common import config_path, current_setup, file_state, tell, why_idle
from collector.web.site import current_site
from collector.web.wording import ago

blueprint = Blueprint("sources", __name__, url_prefix="/sources")

_MOST_SHOWN = 100


@blueprint.get("")
def sources() -> str:
    file, store = file_state(), current_site().store
    statuses = statuses_of(store)
    shown = sorted(statuses, key=lambda x: (x.health is None, x.health == "healthy"))[:_MOST_SHOWN]
    tables = {x.id: x.table for x in file.configuration.sources} if file.configuration else {}
    return render_template(
        "setup/sources.html",
        file=file,
        sources=list(zip(shown, status_documents(store, shown, in_full=True), strict=True)),
        total=len(statuses),
        why_idle=why_idle(statuses),
        tables=tables,
        label_of=label_of,
        without_keys=without_written_keys,
    )


@blueprint.post("/poll")
def poll() -> ResponseReturnValue:
    site, name = current_site(), request.form["name"]
    due = [state.next_run_at for state in request_poll(site.store, name) if state.next_run_at]
    if not due:
        flash(f"{name} is paused. Resume it, and it is polled.", "warn")
    elif min(due) > utc_now():
        flash(f"The portal asked to be left alone, so it is polled {ago(min(due))}.", "warn")
    elif is_stack(site.location):
        flash("The stack polls it at its next tick.")
    return redirect("/sources", 303)


@blueprint.post("/<any(pause, resume):verb>")
def pause_or_resume(verb: str) -> ResponseReturnValue:
    name = request.form["name"]
    tell(f"{name} is {verb}d.", current_setup().edit(enabling("sources", name, verb == "resume")))
    return redirect("/sources", 303)


@blueprint.post("/apply")
def apply() -> ResponseReturnValue:
    tell(f"{config_path().name} is applied.", current_setup().apply())
    return redirect("/sources", 303)
