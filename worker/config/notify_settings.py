"""Who is told of a monitor's incidents.

A receiver's URL is a secret, so no message here quotes any part of one.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Literal, cast, get_args
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from msgspec import Struct

from worker.config.options import Option
from worker.errors import UsageError

Kind = Literal["webhook", "slack", "pagerduty", "alertmanager"]
Directions = Literal["up", "down", "both"]
# Their progress must fit in the 4,096 bytes that brokers keep beside a committed offset.
MOST_RECEIVERS = 10

_PREFIXES = ("slack", "pagerduty", "alertmanager")
_ALERTS_PATH = "/api/v2/alerts"


@dataclass(frozen=True)
class Receiver:
    kind: Kind
    # Where to POST.
    url: str = field(repr=False)
    routing_key: str = field(default="", repr=False)


def parse_receiver(text: str) -> Receiver:
    prefix, url = "", text.strip()
    if prefixed := re.match(r"(\w+)\+(.*)", url, re.DOTALL):
        prefix, url = prefixed[1].lower(), prefixed[2]
    parts = _split(url)
    if parts is None or prefix not in ("", *_PREFIXES):
        raise UsageError(
            "a receiver is http(s)://HOST[:PORT]/…, with no spaces, and may start with "
            "slack+, pagerduty+ or alertmanager+"
        )
    if prefix == "pagerduty":
        return _pagerduty(parts)
    if prefix == "alertmanager":
        path = parts.path.rstrip("/").removesuffix(_ALERTS_PATH) + _ALERTS_PATH
        return Receiver("alertmanager", parts._replace(path=path).geturl())
    for kind in ("slack", "pagerduty"):
        if not prefix and str(parts.hostname).endswith(f".{kind}.com") and _is_api(parts):
            raise UsageError(f"that service would refuse plain records: start its URL with {kind}+")
    return Receiver(cast(Kind, prefix or "webhook"), url)


def _is_api(parts: SplitResult) -> bool:
    """Slack's workflows, under other paths, do take any JSON."""
    return parts.path.startswith(("/services/", "/v2/enqueue"))


def _pagerduty(parts: SplitResult) -> Receiver:
    """PagerDuty wants the key in the body, so it is taken out of the URL."""
    query = dict(parse_qsl(parts.query))
    key = query.pop("routing_key", None) or unquote(parts.username or "")
    if not key:
        raise UsageError(
            "PagerDuty needs its integration key: "
            "pagerduty+https://events.pagerduty.com/v2/enqueue?routing_key=KEY"
        )
    bare = parts._replace(
        netloc=parts.netloc.rpartition("@")[2],
        path=parts.path.rstrip("/") or "/v2/enqueue",
        query=urlencode(query),
    )
    return Receiver("pagerduty", bare.geturl(), key)


def _split(url: str) -> SplitResult | None:
    """None unless it is an HTTP URL with a host."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return parts if is_whole and url.isprintable() and " " not in url else None


class NotifySettings(Struct, frozen=True, kw_only=True):
    """Never stored."""

    # fmt: off
    receivers: Annotated[tuple[Receiver, ...], Option(
        "notify", "URL",
        "Send incidents here: a webhook, or a URL after slack+, pagerduty+ or alertmanager+. "
        "Repeatable.",
        parse_receiver, lambda receivers: tuple(dict.fromkeys(receivers)),
    )] = ()
    directions: Annotated[Directions, Option(
        "notify-on", "DIRECTION", "Which incidents to send: up, down or both. Default: both.",
    )] = "both"
    public_url: Annotated[str | None, Option(
        "public-url", "URL", "The page's address, for links in messages. Default: from --listen.",
    )] = None
    # fmt: on

    def __post_init__(self) -> None:
        if self.directions not in get_args(Directions):
            raise UsageError("--notify-on is up, down or both")
        if len(self.receivers) > MOST_RECEIVERS:
            raise UsageError(f"--notify takes up to {MOST_RECEIVERS} receivers for a monitor")
        if self.public_url is not None:
            parts = _split(self.public_url)
            if parts is None or "@" in parts.netloc or re.search("[?#<>|]", self.public_url):
                raise UsageError(
                    "--public-url is http(s)://HOST[:PORT][/PATH], with no login or query"
                )

    @property
    def named_receivers(self) -> dict[str, Receiver]:
        """By the names that logs and metrics use in place of URLs: slack-1, slack-2, webhook-1."""
        seen, named = Counter[str](), {}
        for receiver in self.receivers:
            seen[receiver.kind] += 1
            named[f"{receiver.kind}-{seen[receiver.kind]}"] = receiver
        return named
