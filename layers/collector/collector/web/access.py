"""Decides who gets an answer. `guard` runs before every route, so a new one is closed from the start."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from flask import (
    Blueprint,
    Flask,
    Request,
    Response,
    abort,
    flash,
    redirect,
    render_template,
    request,
    session,
)
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from itsdangerous import URLSafeTimedSerializer
from werkzeug.sansio.utils import host_is_trusted

from collector.model.errors import StoreError
from collector.web.site import current_site

blueprint = Blueprint("access", __name__)

# The sign-in page, and the files that it is drawn with.
_OPEN_ENDPOINTS = ("access.sign_in", "static")
_KEY = "collector.signing_key"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src http: https: data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # With no-referrer, a form that is sent over plain http would have a null Origin.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Sessions(SecureCookieSessionInterface):
    """Flask's cookie, signed with the store's key."""

    def get_signing_serializer(self, app: Flask) -> URLSafeTimedSerializer | None:
        with suppress(StoreError):  # `guard` meets it again, where it can be shown
            # One key for the whole request, or a cookie that was voided meanwhile would be signed anew.
            if key := request.environ.setdefault(_KEY, current_site().sign_in.key()):
                return URLSafeTimedSerializer(key, salt=self.salt, serializer=self.serializer)
        return None

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        """Asks the store for no key where there is no cookie to check."""
        return super().open_session(app, request) if request.cookies else self.session_class()

    def get_cookie_name(self, app: Flask) -> str:
        """Has the port in it, because a browser shares cookies between all the pages of one machine."""
        return f"collector-{request.environ.get('SERVER_PORT')}"

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


@blueprint.before_app_request
def guard() -> ResponseReturnValue | None:
    # An attacker can point a name of theirs at this machine, but cannot make an IP address their own.
    if not (_address_in(request.host_url) or host_is_trusted(request.host, current_site().hosts)):
        abort(400, "This page does not answer to that name. To allow it, set COLLECTOR_PAGE_URL.")
    if request.method not in ("GET", "HEAD") and not _is_from_this_page():
        abort(403, "That request came from another site, so nothing was changed.")
    if request.endpoint in _OPEN_ENDPOINTS:
        return None
    if request.cookies and current_site().sign_in.key() and session.get("signed_in"):
        return None
    return render_template("sign_in.html"), 401


@blueprint.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "private, no-cache")
    return response


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    """Only a POST spends the token, since a chat program fetches a link to show a preview of it."""
    token, tokens = request.values.get("token", ""), current_site().sign_in
    if session.get("signed_in"):
        return redirect("/", 303)
    if request.method != "POST" and tokens.is_genuine(token):
        return render_template("sign_in.html", token=token, is_local=_is_loopback(request.host_url))
    if request.method == "POST" and tokens.spend(token):
        session.permanent, session["signed_in"] = True, True
        return redirect("/", 303)
    return render_template("sign_in.html", is_spent=bool(token)), 401


@blueprint.route("/devices", methods=["GET", "POST"])
def devices() -> str:
    site = current_site()
    url = site.shared_url or request.host_url
    link = site.sign_in_link(url) if request.method == "POST" else None
    if site.sign_in.key() != request.environ[_KEY]:  # another process has just signed this browser out
        abort(401, "You have been signed out.")
    return render_template("devices.html", link=link, is_local=_is_loopback(url))


@blueprint.post("/sign-out")
def sign_everyone_out() -> ResponseReturnValue:
    """This browser's cookie is written again with the new key, or nobody could make the next link."""
    current_site().sign_in.sign_everyone_out()
    del request.environ[_KEY]
    flash("Every other browser is signed out, and no earlier link works.")
    return redirect("/devices", 303)


def _is_from_this_page() -> bool:
    if sender := request.headers.get("Sec-Fetch-Site"):
        return sender in ("same-origin", "none")
    # Over plain http, a browser sends only Origin. What sends neither is no browser.
    return request.origin is None or request.origin.partition("://")[2] == request.host


def _address_in(url: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(urlsplit(url).hostname or "")
    except ValueError:
        return None


def _is_loopback(url: str) -> bool:
    address = _address_in(url)
    return address.is_loopback if address else urlsplit(url).hostname == "localhost"
