"""An incident as the JSON that each kind of receiver takes. docs/notifications.md has examples."""

import html
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlencode

from worker.config.notify_settings import Receiver
from worker.config.time.durations import DAY_MS
from worker.engine.incidents.records import Incident
from worker.notify.outbox import Entry
from worker.output.incidents import incident_object
from worker.output.results import Json, encode, rfc3339
from worker.output.wording import incident_sentence
from worker.terminal import printable

SLACK_TEXT_CHARACTERS = 3000
PAGERDUTY_SUMMARY_CHARACTERS = 1024
PAGERDUTY_KEY_CHARACTERS = 255
# Alertmanager resolves an alert that is not sent again by its `endsAt`. That is far off, so that
# an outage of the workers is not announced as a recovery.
FIRING_FOR_MS = DAY_MS

_NAME_CHARACTERS = 300
_STREAMS_NAMED = 5
_HEADLINES = {"open": "Open", "updated": "Ongoing", "resolved": "Resolved", "settled": "Settled"}


class Source(NamedTuple):
    """Where incidents come from."""

    group: str
    topic: str
    # Empty without a config file.
    monitor: str
    page_url: str

    @property
    def name(self) -> str:
        return self.monitor or self.group

    def link(self, incident: Incident) -> str:
        query = f"?{urlencode({'monitor': self.monitor})}" if self.monitor else ""
        place = {"incident": incident.id}
        if len(incident.cause.stream) <= _NAME_CHARACTERS // 2:
            place["name"] = incident.cause.stream
        return f"{self.page_url.rstrip('/')}/{query}#{urlencode(place)}"


def body_for(receiver: Receiver, source: Source, entry: Entry, now_ms: int) -> bytes:
    incident = entry.incident
    match receiver.kind:
        case "webhook":
            extras = {"summary": summary(source, incident), "url": source.link(incident)}
            return encode(incident_object(incident, source.group) | extras)
        case "slack":
            return encode(_slack(source, incident))
        case "pagerduty":
            return encode(_pagerduty(source, incident, receiver.routing_key))
        case "alertmanager":
            return alerts_body(source, [entry], now_ms)


def summary(source: Source, incident: Incident) -> str:
    return f"{source.name}: {sentence(incident)}"


def sentence(incident: Incident) -> str:
    """The cause's name is what gives way, so that the figures fit any receiver's limit."""
    whole = incident_sentence(incident, _moment)
    return whole.replace(printable(incident.cause.stream), cause_name(incident), 1)


def cause_name(incident: Incident) -> str:
    return _cut(printable(incident.cause.stream), _NAME_CHARACTERS)


def alerts_body(source: Source, entries: Iterable[Entry], now_ms: int) -> bytes:
    return encode([_alert(source, entry, now_ms) for entry in entries])


def _moment(time_ms: int) -> str:
    return f"{str(rfc3339(time_ms - time_ms % 1000)).removesuffix('Z').replace('T', ' ')} UTC"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _affected(incident: Incident) -> str:
    names = [_cut(printable(name), 60) for name in incident.streams[:_STREAMS_NAMED]]
    more = incident.stream_count - len(names)
    return "; ".join(names) + f" and {more:,} more" * (more > 0)


def _slack(source: Source, incident: Incident) -> Json:
    """Labels go only where Slack reads no markup, and with its control characters escaped."""
    text = _slack_text(f"{_HEADLINES[incident.state]} · {summary(source, incident)}")
    details = f"Incident {incident.id} on topic {source.topic}"
    if incident.streams:
        details += f" · Alerts in {_affected(incident)}"
    link = f"<{html.escape(source.link(incident), quote=False)}|Open the page>"
    return {
        # What a phone's notification shows.
        "text": text,
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}},
            {
                "type": "context",
                "elements": [
                    {"type": "plain_text", "text": _slack_text(details), "emoji": False},
                    {"type": "mrkdwn", "text": link, "verbatim": True},
                ],
            },
        ],
    }


def _slack_text(text: str) -> str:
    return _cut(html.escape(text, quote=False), SLACK_TEXT_CHARACTERS)


def _pagerduty(source: Source, incident: Incident, routing_key: str) -> Json:
    event = {
        "routing_key": routing_key,
        # Two groups can give an incident the same id.
        "dedup_key": f"{source.group}/{incident.id}"[-PAGERDUTY_KEY_CHARACTERS:],
        "event_action": "trigger" if incident.is_open else "resolve",
    }
    if not incident.is_open:
        return event
    cause = incident_object(incident, source.group)["cause"]
    return event | {
        "payload": {
            "summary": _cut(summary(source, incident), PAGERDUTY_SUMMARY_CHARACTERS),
            "source": source.topic,
            "severity": "critical",
            "timestamp": rfc3339(incident.onset_ms),
            "component": cause_name(incident),
            "group": source.name,
            "class": incident.direction,
            "custom_details": {
                "id": incident.id,
                **{name: cause[name] for name in ("before", "after", "share_of_excess")},
                "streams": _affected(incident),
            },
        },
        "client": "Theta",
        "client_url": source.link(incident),
        "links": [{"href": source.link(incident), "text": "Open the page"}],
    }


def _alert(source: Source, entry: Entry, now_ms: int) -> Json:
    """Labels identify an alert, so the cause, which an update can change, is an annotation."""
    incident = entry.incident
    ends_ms = now_ms + FIRING_FOR_MS if incident.is_open else min(entry.written_ms, now_ms)
    return {
        "labels": {
            "alertname": "ThetaIncident",
            "severity": "page",
            "group": source.group,
            **({"monitor": source.monitor} if source.monitor else {}),
            "incident": incident.id,
            "direction": incident.direction,
        },
        "annotations": {
            "summary": summary(source, incident),
            "cause": cause_name(incident),
            "state": incident.state,
            "url": source.link(incident),
        },
        # Event time can be ahead of the clock, and an alert that ends before it starts is refused.
        "startsAt": rfc3339(min(incident.onset_ms, entry.written_ms, now_ms)),
        "endsAt": rfc3339(ends_ms),
        "generatorURL": source.link(incident),
    }
