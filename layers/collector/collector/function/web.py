"""A request to the web page's function URL, as a Lambda invocation."""

import os
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from typing import Any

from apig_wsgi import make_lambda_handler
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext
from flask import Response, g, request

from collector.app.index.file import Index
from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.stores.aws.store import OUTPUT_OF_VARIABLE, open_aws_store
from collector.web.application import create_app
from collector.web.site import Site

_SECONDS_TO_CATCH_UP = 20
_SECONDS_BETWEEN_SAVES = 60


def handle_request(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    """Answers one request. The URL's name comes from Lambda, since the template cannot hand it in."""
    parts = tuple(os.environ.get(name, "") for name in OUTPUT_OF_VARIABLE)
    return _warm_page(parts, event["requestContext"]["domainName"])(event, context)


@cache
def _warm_page(parts: tuple[str, ...], host: str) -> Callable[[dict[str, Any], Any], dict[str, Any]]:
    store = open_aws_store(dict(zip(OUTPUT_OF_VARIABLE, parts, strict=True)))
    site = Site(store=store, location=f"tables:{','.join(parts)}", hosts=(host,))
    app, copy = create_app(site), _ArchivedIndex(site.index)
    app.before_request(copy.load)  # after the guard, so never for a stranger
    app.after_request(copy.save)
    return make_lambda_handler(app)


class _ArchivedIndex:
    """Keeps the index in the archive between cold starts.

    It is saved if there was no copy, or if one was so far behind that a screen had to show progress.
    """

    def __init__(self, index: Index) -> None:
        self._index, self._is_unsaved = index, True
        self._next_save = Deadline(_SECONDS_BETWEEN_SAVES)

    def load(self) -> None:
        g.uses_the_index = request.blueprint in ("flats", "marks") and request.endpoint != "flats.library"
        if g.uses_the_index and self._index.load():
            self._is_unsaved = False
        # These rely on the refresh of the screen before them, which another instance may have drawn.
        needs_a_refresh = request.blueprint == "marks" or request.endpoint == "flats.card"
        if needs_a_refresh and not self._index.refresh(Deadline(_SECONDS_TO_CATCH_UP)).is_done:
            raise StoreError("the listings are still being read, so nothing was changed. Try again")

    def save(self, response: Response) -> Response:
        is_building = response.status_code == HTTPStatus.ACCEPTED
        self._is_unsaved |= is_building
        is_due = self._next_save.expired if is_building else response.status_code == HTTPStatus.OK
        if g.get("uses_the_index") and self._is_unsaved and is_due:
            try:
                self._index.save()
                self._is_unsaved, self._next_save = is_building, Deadline(_SECONDS_BETWEEN_SAVES)
            except (StoreError, OSError) as error:  # the screen is no worse for it
                Logger().warning("Index not saved", error=str(error))
        return response
