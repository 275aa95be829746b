"""The command `serve`."""

import logging
import math
import os
import socket
import sys
import threading
from argparse import Namespace
from contextlib import suppress
from urllib.parse import urlsplit

from waitress.server import create_server

from collector.app.daemons import Poller
from collector.app.opening import open_store, stack_output
from collector.cli.daemons import daemon_process
from collector.cli.output import note, print_line
from collector.http.urls import is_web_url
from collector.model.errors import ConfigError, OutOfTime
from collector.stores.locations import is_stack
from collector.web.application import create_app
from collector.web.site import Site


def command(args: Namespace) -> int:
    if args.link:
        return _print_a_link(args)
    with _listen(args.host, args.port) as listener, open_store(args.store, create=True) as store:
        url, shared_url = _urls_of(*listener.getsockname()[:2])
        function_url = stack_output(args.store, "WebPageUrl")
        site = Site(
            store=store,
            location=args.store,
            config=args.config,
            hosts=("localhost", args.host, urlsplit(shared_url or url).hostname or "localhost"),
            poller=None if is_stack(args.store) else Poller(args.config, args.store),
            shared_url=function_url or shared_url,
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits
        server = create_server(create_app(site), sockets=[listener], threads=8)
        with daemon_process("Scheduler") as (stop, logger):
            print_line(site.sign_in_link(url))
            sys.stdout.flush()
            note("Open that link to sign in. It works once, within 15 minutes. Ctrl-C stops Collector.")
            if function_url:
                note("This one is for the page on AWS, which goes on without this command:")
                print_line(site.sign_in_link(function_url))
                sys.stdout.flush()
            threading.Thread(target=server.run, name="collector-page", daemon=True).start()
            if site.poller:
                site.poller.run(stop, logger)
            with suppress(OutOfTime):
                stop.asked.sleep(math.inf)
            server.task_dispatcher.shutdown(timeout=2)  # lets a mark that is being written finish
    return 0


def _print_a_link(args: Namespace) -> int:
    """For the page on AWS, or one that a service runs. Each trusts whoever can write to its store."""
    with open_store(args.store) as store:
        url = stack_output(args.store, "WebPageUrl") or _urls_of(args.host, args.port)[0]
        print_line(Site(store=store, location=args.store).sign_in_link(url))
    return 0


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"cannot listen: {error}. Choose another --port or --host") from None


def _urls_of(host: str, port: int) -> tuple[str, str | None]:
    """Where this machine finds the page, and where another does, if that differs."""
    shared_url = os.environ.get("COLLECTOR_PAGE_URL")
    if shared_url and not is_web_url(shared_url):
        raise ConfigError("COLLECTOR_PAGE_URL must be a URL, such as https://flats.example.org")
    if host in ("0.0.0.0", "::"):
        name = socket.gethostname().partition(".")[0].lower()
        return f"http://localhost:{port}", shared_url or f"http://{name}.local:{port}"
    return f"http://{f'[{host}]' if ':' in host else host}:{port}", shared_url
