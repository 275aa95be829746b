"""Opens a page in a running browser and records it, over the Chrome DevTools Protocol."""

import base64
import json
import socket
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import websocket
from urllib3 import HTTPHeaderDict

from collector.formats.challenges import refuse_a_challenge
from collector.http import urls
from collector.http.decoding import decode
from collector.http.messages import Response
from collector.model import limits
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.suggest.calls.call import Call, Recording
from collector.suggest.draft import NothingFound

Message = dict[str, Any]

# A page has settled after a short quiet, and has finished after a long one. A busy one is read regardless.
_SETTLED_SECONDS, _FINISHED_SECONDS, _BUSY_SECONDS = 1, 5, 10
_LARGEST_TEXT = 16 * limits.MB
_MOST_CALLS, _MOST_DOCUMENTS = 500, 20
_READ_DOCUMENT = f"[location.href, document.documentElement.outerHTML.slice(0, {_LARGEST_TEXT})]"


def record(address: str, page: str, proxy: str, deadline: Deadline) -> Generator[Recording, None, None]:
    """Yields the recording so far whenever the page settles, until it has finished."""
    try:
        # With a socket of its own, the library would consult the proxy variables.
        with socket.create_connection(("127.0.0.1", urlsplit(address).port or 0)) as sock:
            sock.settimeout(deadline.remaining())
            connection = websocket.create_connection(
                address, socket=sock, suppress_origin=True, skip_utf8_validation=True
            )
            connection.settimeout(POLL_SECONDS)
            yield from _Tab(connection, deadline).record(page, proxy)
    except (OSError, KeyError, websocket.WebSocketException) as error:
        raise NothingFound(f"the browser broke off ({error!r})") from None


class _Tab:
    """One page, with its frames and workers, each of which has a session."""

    def __init__(self, connection: websocket.WebSocket, deadline: Deadline) -> None:
        self._connection, self._deadline, self._ids = connection, deadline, count(1)
        self._awaited: dict[int, Callable[[Message], None]] = {}
        # By the request's id, in the order in which they were made.
        self._calls: dict[str, Call] = {}
        # For each open request, the frame and the document that it belongs to.
        self._loading: dict[str, tuple[str, str]] = {}
        # The session and the context of each frame's document.
        self._frames: dict[str, tuple[str, int]] = {}
        self._main_frame = ""
        self._active_at = time.monotonic()

    def record(self, page: str, proxy: str) -> Iterator[Recording]:
        context = self._ask("Target.createBrowserContext", proxyServer=proxy, proxyBypassList="<-loopback>")
        self._ask("Browser.setDownloadBehavior", behavior="deny", **context)
        self._main_frame = self._ask("Target.createTarget", url="about:blank", **context)["targetId"]
        session = self._ask("Target.attachToTarget", targetId=self._main_frame, flatten=True)["sessionId"]
        self._ask("Runtime.evaluate", session, expression="0")  # its answer shows that recording has begun
        self._send("Page.navigate", session, url=page)
        read_at = self._active_at = time.monotonic()
        while True:
            self._receive()
            now = time.monotonic()
            quiet = 0 if self._loading else now - self._active_at
            if (quiet > _SETTLED_SECONDS and read_at <= self._active_at) or now - read_at > _BUSY_SECONDS:
                yield self._recording(page)
                read_at = now
            elif quiet > _FINISHED_SECONDS:
                yield self._recording(page)
                return

    def _recording(self, page: str) -> Recording:
        documents = {}
        for session, context in [*self._frames.values()][:_MOST_DOCUMENTS]:
            read = self._ask(
                "Runtime.evaluate", session, expression=_READ_DOCUMENT, contextId=context, returnByValue=True
            )
            match read.get("result", {}).get("value"):
                case [str(url), str(markup)] if urls.is_web_url(url):
                    documents[url] = markup.encode("utf-8", "replace")
        return Recording(page, list(self._calls.values()), documents)

    def _ask(self, method: str, session: str = "", **params: Any) -> Message:
        """The command's result, which is empty if it failed."""
        results: list[Message] = []
        self._awaited[self._send(method, session, **params)] = results.append
        while not results:
            self._receive()
        return results[0]

    def _send(self, method: str, session: str = "", **params: Any) -> int:
        command = {"id": (number := next(self._ids)), "method": method, "params": params}
        self._connection.send(json.dumps(command | ({"sessionId": session} if session else {})))
        return number

    def _receive(self) -> None:
        self._deadline.check()
        with suppress(websocket.WebSocketTimeoutException):
            message = json.loads(self._connection.recv() or "{}")
            if take := self._awaited.pop(message.get("id"), None):
                take(message.get("result", {}))
            elif (method := message.get("method", "")).startswith("Network."):
                self._on_network(method, message["params"], message["sessionId"])
            else:
                self._on_page(method, message.get("params", {}), message.get("sessionId", ""))

    def _on_page(self, method: str, event: Message, session: str) -> None:
        match method:
            case "Target.attachedToTarget":
                self._watch(event["sessionId"])
            case "Runtime.executionContextCreated" if event["context"].get("auxData", {}).get("isDefault"):
                self._frames[event["context"]["auxData"]["frameId"]] = session, event["context"]["id"]
            case "Page.frameNavigated":  # no end is reported for the requests of the document that has left
                frame, document = event["frame"]["id"], event["frame"]["loaderId"]
                self._loading = {
                    key: x for key, x in self._loading.items() if x[0] != frame or x[1] == document
                }
            case "Page.javascriptDialogOpening":
                self._send("Page.handleJavaScriptDialog", session, accept=False)

    def _watch(self, session: str) -> None:
        self._send("Network.enable", session, maxResourceBufferSize=_LARGEST_TEXT, maxPostDataSize=limits.MB)
        self._send("Page.enable", session)
        self._send("Runtime.enable", session)
        self._send(
            "Target.setAutoAttach", session, autoAttach=True, waitForDebuggerOnStart=True, flatten=True
        )
        self._send("Runtime.runIfWaitingForDebugger", session)

    def _on_network(self, method: str, event: Message, session: str) -> None:
        key, kind = event.get("requestId", ""), event.get("type")
        match method:
            case "Network.requestWillBeSent" if kind in ("Document", "Script", "XHR", "Fetch"):
                self._loading[key] = event.get("frameId", ""), event["loaderId"]
                self._note_call(key, event["request"], is_a_script=kind == "Script")
            case "Network.responseReceived" if event.get("frameId") == self._main_frame:
                # Left to run, a challenge might be passed.
                reply = event["response"]
                headers = HTTPHeaderDict(reply["headers"] if kind == "Document" else {})
                refuse_a_challenge(Response(reply["status"], reply["url"], headers, b""), None)
                return
            case "Network.loadingFinished" | "Network.loadingFailed" if key in self._loading:
                del self._loading[key]
                if key in self._calls:
                    asked = self._send("Network.getResponseBody", session, requestId=key)
                    self._awaited[asked] = partial(self._note_reply, key)
            case _:
                return
        self._active_at = time.monotonic()

    def _note_call(self, key: str, request: Message, *, is_a_script: bool) -> None:
        """Keeps the first request of a chain of redirects. A script is a call only if it is JSONP."""
        url = request["url"]
        if (
            urls.is_web_url(url)
            and len(self._calls) < _MOST_CALLS
            and (not is_a_script or "callback=" in url)
        ):
            call = Call.of(request["method"], url, request["headers"], request.get("postData", ""))
            self._calls.setdefault(key, call)

    def _note_reply(self, key: str, result: Message) -> None:
        text = result.get("body", "")
        if len(text) + sum(len(call.reply) for call in self._calls.values()) <= limits.BODY_BYTES:
            is_bytes = result.get("base64Encoded")
            reply = decode(base64.b64decode(text)).utf8 if is_bytes else text.encode("utf-8", "replace")
            self._calls[key] = replace(self._calls[key], reply=reply)
