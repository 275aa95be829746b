"""The monthly bill of several stacks, from what their real handlers use and from AWS's prices."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import timedelta
from typing import NamedTuple

from benchmarks.meter import DOLLARS_A_READ_UNIT, DOLLARS_A_WRITE_UNIT
from benchmarks.portals import portal
from benchmarks.simulation import Simulation, simulation
from benchmarks.support import print_table
from tools.template import load_template

# In us-east-1, with no free tier, by the column of the bill.
PRICES = {
    "DynamoDB": {"write units": DOLLARS_A_WRITE_UNIT, "read units": DOLLARS_A_READ_UNIT},
    "Lambda": {"invocations": 0.2e-6, "GB-seconds": 0.0000133334},
    "S3 and SQS": {"S3 writes": 5e-6, "S3 reads": 0.4e-6, "SQS requests": 0.4e-6},
    "Logs": {"log bytes": 0.5 / 2**30},
    "Metrics and alarms": {"metrics": 0.3, "alarms": 0.1},
}
_MINUTES, _CHECKS, _METRICS = 43_200, 2_880, 3
# The flat hunter opens ten screens of the web page, ten times a day.
_SCREENS, _VISITS = ["/", "/?q=street", "/", "/map", "/market"] * 2, 300
# Lambda keeps five long polls of 20 s open on an empty queue.
_IDLE_RECEIVES = 5 * 3 * _MINUTES

_JSON = """
[sources.s{number}]
connector = "json"
url = "{url}/json/{number}"
records = "items"
id = "id"
allow_private = ["127.0.0.0/8"]
"""
_RESULT_PAGE = """
[sources.s{number}]
connector = "html"
url = "{url}/search/{number}"
every = "5m"
records = "article.card"
id = "@data-id"
link = "a.title@href"
country = "DE"
facts = {{ title = "a.title", price = ".price", area = ".size", address = "address" }}
detail = {{ facts = {{ description = ".text" }} }}
allow_private = ["127.0.0.0/8"]
"""
_ALERT = """
[alerts.all]
to = [{{ kind = "webhook", url = "{url}/hook" }}]
allow_private = ["127.0.0.0/8"]
"""


class _Month(NamedTuple):
    name: str
    used: dict[str, float]


def main(rounds: int) -> None:
    with simulation() as played:
        months = [*_plain_sources(played), _flat_hunter(played)]
    kinds = ["polls", *(kind for prices in PRICES.values() for kind in prices)]
    print_table(
        "What a month uses",
        ("", *kinds),
        [(name, *(f"{used[kind]:,.0f}" for kind in kinds)) for name, used in months],
    )
    rows = []
    for name, used in months:
        parts = [sum(used[kind] * price for kind, price in prices.items()) for prices in PRICES.values()]
        rows.append((name, *parts, sum(parts)))
    print_table("Dollars a month", ("", *PRICES, "Total"), rows)


def _plain_sources(played: Simulation) -> Iterator[_Month]:
    """Each is polled every 30 minutes. Of many, one tick is played, with the thirtieth that is then due."""
    played.new_stack()
    with portal(latency_seconds=0.3, polls_to_a_new_one=10) as host:

        def apply(sources: int, keys: str) -> None:
            played.apply("".join(_JSON.format(number=n, url=host.url) + keys for n in range(sources)))

        for sources in (10, 100):
            apply(sources, 'every = "30m"')
            played.play(60)
            yield _month(f"{sources} sources", played, minutes=max(30, 1500 // sources))
        for name, sources, rate in (("1,800 on one host", 60, 'rate = "1/s"'), ("10,000 sources", 333, "")):
            apply(sources, f'every = "8h"\n{rate}')  # so that hardly any has two slots in that tick
            for fans_out in (False, True):
                played.skip(timedelta(hours=9))  # but not so far as the daily full pass
                row = "The same with fan-out" if fans_out else name
                yield _month(row, played, minutes=1, stands_for=30, fans_out=fans_out)


def _flat_hunter(played: Simulation) -> _Month:
    """Each portal has a loopback address of its own, since a rate belongs to a host."""
    played.new_stack()
    with ExitStack() as servers:
        phone, *hosts = (
            servers.enter_context(portal(f"127.0.0.{number}", latency_seconds=0.3, polls_to_a_new_one=10))
            for number in range(1, 12)
        )
        sources = (_RESULT_PAGE.format(number=number, url=host.url) for number, host in enumerate(hosts))
        played.apply("".join(sources) + _ALERT.format(url=phone.url))
        played.play(10)
        played.visit(_SCREENS)  # which builds the index
        month = _month("A flat hunter", played, minutes=50)
        for kind, amount in played.visit(_SCREENS).items():
            month.used[kind] += amount * _VISITS
    if phone.requests["/hook"] < len(hosts):
        raise SystemExit("The flat hunter was not sent every new flat.")
    return month


def _month(
    name: str, played: Simulation, *, minutes: int, stands_for: int = 1, fans_out: bool = False
) -> _Month:
    """The health check reads every source, so it is counted once for each that a source `stands_for`."""
    used: dict[str, float] = defaultdict(float)
    for sample, times in (
        (played.play(minutes, fans_out=fans_out), _MINUTES / minutes),
        (played.check_health(), _CHECKS * stands_for),
    ):
        for kind, amount in sample.items():
            used[kind] += amount * times
    used["SQS requests"] += _IDLE_RECEIVES * fans_out
    used["metrics"], used["alarms"] = _METRICS, _alarms(fans_out)
    return _Month(name, used)


def _alarms(fans_out: bool) -> int:
    conditions = (None, "IsScheduled", "FansOut" if fans_out else None)
    return sum(
        resource["Type"] == "AWS::CloudWatch::Alarm" and resource.get("Condition") in conditions
        for resource in load_template()["Resources"].values()
    )
