"""Puts the page together."""

from datetime import timedelta
from functools import cache
from pathlib import Path

from flask import Flask, render_template
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from collector.model.errors import CollectorError, ConfigError
from collector.model.text import digest
from collector.stores.marks import STAGES
from collector.web import access, flats, marks
from collector.web.site import Site
from collector.web.wording import FILTERS


def create_app(site: Site) -> Flask:
    app = Flask("collector.web")
    app.extensions["site"] = site
    app.session_interface = access.Sessions()
    app.config.update(
        MAX_CONTENT_LENGTH=2**20,
        PERMANENT_SESSION_LIFETIME=timedelta(days=365),
        SEND_FILE_MAX_AGE_DEFAULT=timedelta(days=30),
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(FILTERS)
    app.jinja_env.globals.update(site=site, static=_static_url, stages=STAGES)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(CollectorError, _failure)
    blueprints = [access.blueprint, flats.blueprint, marks.blueprint]
    if site.config:
        from collector.web.setup import BLUEPRINTS

        blueprints += BLUEPRINTS
    for blueprint in blueprints:
        app.register_blueprint(blueprint)
    return app


@cache
def _static_url(name: str) -> str:
    """Changes with the file, so that a browser may keep it."""
    return f"/static/{name}?v={digest((Path(__file__).parent / 'static' / name).read_bytes(), length=8)}"


def _refusal(error: HTTPException) -> ResponseReturnValue:
    return render_template("error.html", heading=error.name, message=error.description), error.code or 500


def _failure(error: CollectorError) -> ResponseReturnValue:
    status = 400 if isinstance(error, ConfigError) else 503
    return render_template("error.html", heading="That did not work", message=str(error)), status
