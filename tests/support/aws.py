"""moto on loopback, one request at a time, with a record of the calls and a way to spoil replies."""

import io
import json
import logging
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl

from botocore.awsrequest import AWSResponse
from botocore.compat import ensure_bytes
from moto import backends
from moto.core import responses
from moto.dynamodb.models.utilities import dynamo_json_dump
from moto.dynamodb.responses import DynamoHandler, DynamoResult
from moto.moto_server.werkzeug_app import BackendRequest
from moto.server import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import Queue
from urllib3 import HTTPResponse
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.test import run_wsgi_app
from werkzeug.wrappers import Response
from werkzeug.wsgi import get_input_stream


@dataclass
class Call:
    service: str
    operation: str
    request: dict

    @property
    def table(self):
        return self.request.get("TableName") or next(iter(self.request.get("RequestItems", [""])))


def aws_error(code, status=400):
    return Response(json.dumps({"__type": code, "message": "on purpose"}), status)


def _unspoilt(call, proceed):
    return proceed()


class _Handler(WSGIRequestHandler):
    """Keeps the connection, as AWS does. Werkzeug would need a new one, and a thread, for each call."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def run_wsgi(self):
        environ = self.make_environ()
        environ["wsgi.input"] = io.BytesIO(get_input_stream(environ).read())
        pieces, status, headers = run_wsgi_app(self.server.app, environ, buffered=True)
        head = f"{self.protocol_version} {status}\r\n{headers}"
        self.wfile.write(b"".join([head.encode("latin-1"), *pieces]))


@cache
def _speed_up_moto():
    # It counts a queue several times for each message, so a long one would be too slow ever to drain.
    Queue.approximate_number_of_messages = property(lambda queue: len(queue._messages))
    Queue.approximate_number_of_messages_delayed = Queue.approximate_number_of_messages_not_visible = 0
    # At every call, it lists its own folders and the methods of a class.
    modules = list(backends.list_of_moto_modules())
    backends.list_of_moto_modules = lambda: modules
    responses.method_names_from_class = cache(responses.method_names_from_class)
    # It tries a dozen spellings of each type that an attribute could have, though items are ready to send.
    serialize = DynamoResult.execute_result

    def serialize_items_as_they_are(reply, context):
        if context.operation_model.name not in ("GetItem", "BatchGetItem", "Query", "Scan"):
            return serialize(reply, context)
        return 200, {"Content-Type": "application/x-amz-json-1.0"}, dynamo_json_dump(reply.result)

    DynamoResult.execute_result = serialize_items_as_they_are


def _backend_app(service):
    app = create_backend_app(service)
    app.debug = False  # in which Flask makes a class for each request
    app.after_request_funcs.clear()  # headers for browsers
    return app


class Moto:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        _speed_up_moto()
        self._app = DomainDispatcherApplication(_backend_app)
        self._one_at_a_time = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=_Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.forget()
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def forget(self):
        self.calls = []
        # Given the call and a function that really makes it; returns the reply.
        self.intercept = _unspoilt

    def calls_to(self, table):
        return [call.operation for call in self.calls if call.table.endswith(table)]

    def close(self):
        self._server.shutdown()

    def answer_directly(self, request):
        """Answers botocore without HTTP and Flask, which are half the time of a call to DynamoDB.

        Returns None for any other call, and while a test spoils replies.
        """
        headers = {name: ensure_bytes(value).decode() for name, value in request.headers.items()}
        api, _, operation = headers.get("X-Amz-Target", "").partition(".")
        if (request.url, api, self.intercept) != (f"{self.url}/", "DynamoDB_20120810", _unspoilt):
            return None
        self.calls.append(Call("dynamodb", operation, json.loads(request.body)))
        received = BackendRequest.from_values(
            base_url=self.url, method="POST", headers=headers, data=request.body
        )
        with self._one_at_a_time:
            status, _, body = DynamoHandler.dispatch(received)
        return AWSResponse(
            request.url, status, {}, HTTPResponse(io.BytesIO(ensure_bytes(body)), preload_content=False)
        )

    def _serve(self, environ, start_response):
        service = environ.get("HTTP_AUTHORIZATION", "////").split("/")[3]
        body = environ["wsgi.input"].getvalue()
        if target := environ.get("HTTP_X_AMZ_TARGET"):
            call = Call(service, target.partition(".")[2], json.loads(body))
        elif service == "cloudformation":
            form = dict(parse_qsl(body.decode(), keep_blank_values=True))
            call = Call(service, form["Action"], form)
        elif "list-type" in environ["QUERY_STRING"]:
            call = Call(service, "ListBucket", {})
        else:
            call = Call(service, f"{environ['REQUEST_METHOD'].title()}Object", {"path": environ["PATH_INFO"]})
        self.calls.append(call)

        def proceed():
            # A long poll would hold up the very call that it waits for.
            with nullcontext() if call.operation == "ReceiveMessage" else self._one_at_a_time:
                return Response.from_app(self._app, environ, buffered=True)

        return self.intercept(call, proceed)(environ, start_response)
