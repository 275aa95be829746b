"""Takes the forms that save or hide a flat, or give it a note and a stage."""

from typing import cast

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from collector.app.marks import MarkConflict, change_mark
from collector.model.errors import CollectorError
from collector.stores.marks import Mark, Stage
from collector.web.site import current_site

blueprint = Blueprint("marks", __name__)


@blueprint.post("/flat/toggle")
def toggle() -> ResponseReturnValue:
    """The form says which state it wants, so two people who both press Save do not undo each other."""
    saved, hidden = request.form.get("saved"), request.form.get("hidden")
    _change(Mark(saved=saved == "0", hidden=hidden == "0"), Mark(saved=saved == "1", hidden=hidden == "1"))
    came_from = request.referrer or ""
    return redirect(came_from if came_from.startswith(request.host_url) else _flat_url(), 303)


@blueprint.post("/flat/note")
def note() -> ResponseReturnValue:
    """Whatever goes wrong, the form comes back with what was typed."""
    seen, wanted = _typed("seen_"), _typed("")
    try:
        _change(seen, wanted)
    except MarkConflict as conflict:
        theirs = conflict.theirs
        mine = {x: getattr(wanted, x) for x in ("note", "stage") if getattr(wanted, x) != getattr(seen, x)}
        return render_template(
            "note.html", seen=theirs, typed=replace(theirs, **mine), conflict=conflict
        ), 409
    except CollectorError as error:
        return render_template("note.html", seen=seen, typed=wanted, error=str(error)), 422
    flash("Your note and stage are saved.")
    return redirect(_flat_url(), 303)


def _typed(prefix: str) -> Mark:
    stage = cast(Stage | None, request.form.get(f"{prefix}stage") or None)  # `change_mark` checks it
    return Mark(note=request.form.get(f"{prefix}note", ""), stage=stage)


def _change(seen: Mark, wanted: Mark) -> None:
    change_mark(current_site().index, request.args["source"], request.args["id"], seen, wanted)


def _flat_url() -> str:
    return url_for("flats.flat", source=request.args["source"], id=request.args["id"])
