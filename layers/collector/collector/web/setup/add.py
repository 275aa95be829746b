"""The screen Add: paste a URL, check the flats that were found, and save the source."""

import secrets
import threading
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

from flask import Blueprint, abort, current_app, redirect, render_template, request
from flask.typing import ResponseReturnValue

from collector.app.add import Proposal, added_source, check_name, names_taken, propose
from collector.app.editing import appending
from collector.model.errors import CollectorError, ConfigError
from collector.model.secrets import without_written_keys
from collector.web.setup.common import config_path, current_setup, tell
from collector.web.site import current_site

blueprint = Blueprint("add", __name__, url_prefix="/add")

_MOST_KEPT, _MOST_AT_ONCE = 20, 3
# A quick guess is shown with no loading screen before it.
_PATIENCE_SECONDS = 0.5


class _Guess(NamedTuple):
    """A guess that is under way or done. It stays here, so that no form can carry a source's keys."""

    url: str
    proposal: Future[Proposal]


@blueprint.get("")
def form() -> str:
    return render_template("setup/add.html")


@blueprint.post("")
def start() -> ResponseReturnValue:
    url, guesses = request.form["url"].strip(), _guesses()
    if sum(not guess.proposal.done() for guess in list(guesses.values())) >= _MOST_AT_ONCE:
        abort(429, "Other portals are still being read. Try again in a moment.")
    if ":" not in url and "/" in url and "." in url.partition("/")[0].strip("."):
        url = f"https://{url}"  # a browser's address bar leaves the scheme out
    guesses[key := secrets.token_urlsafe(9)] = _Guess(url, future := Future[Proposal]())
    for old in list(guesses)[:-_MOST_KEPT]:
        guesses.pop(old, None)
    config, location = config_path(), current_site().location

    def guess() -> None:
        try:
            future.set_result(propose(config, location, url))
        except Exception as error:  # noqa: BLE001 - raised again in the request that shows it
            future.set_exception(error)

    threading.Thread(target=guess, name="collector-guess", daemon=True).start()
    return redirect(f"/add/{key}", 303)


@blueprint.route("/<key>", methods=["GET", "POST"])
def check(key: str) -> ResponseReturnValue:
    if (guess := _guesses().get(key)) is None:
        return render_template("setup/add.html", is_forgotten=True), 404
    without_keys = partial(without_written_keys, options={"url": guess.url})
    if not wait([guess.proposal], _PATIENCE_SECONDS).done:
        return render_template("setup/add.html", loading=without_keys(guess.url))
    try:
        proposal = guess.proposal.result()
    except CollectorError as error:
        url = guess.url if without_keys(guess.url) == guess.url and "@" not in guess.url else ""
        kind = getattr(error.__cause__ or error, "kind", None)
        return render_template("setup/add.html", refusal=without_keys(str(error)), kind=kind, url=url), 422
    chosen = {fact: request.form.get(fact, 0, type=int) for fact in proposal.choices}
    draft, name, refusal = proposal.corrected(chosen), request.form.get("name", proposal.name).strip(), None
    if "save" in request.form:
        try:
            _save(name, draft.as_toml(name))
            _guesses().pop(key, None)
            return redirect("/sources", 303)
        except ConfigError as error:
            refusal = str(error)
    page = render_template(
        "setup/proposal.html",
        proposal=proposal,
        draft=draft,
        chosen=chosen,
        name=name,
        refusal=refusal,
        without_keys=without_keys,
    )
    return page, 422 if refusal else 200


def _save(name: str, table: str) -> None:
    setup = current_setup()
    check_name(name, names_taken(setup.configuration()), "a source")
    tell(f"{name} is added.", setup.edit(appending(table), partial(added_source, name=name)))


def _guesses() -> dict[str, _Guess]:
    guesses: dict[str, _Guess] = current_app.extensions.setdefault("guesses", {})
    return guesses
