import json
import re

import pytest

from tests.notify.incidents import ONSET_MS, incident
from worker.config.notify_settings import NotifySettings, parse_receiver
from worker.errors import UsageError
from worker.notify.messages import Source, body_for
from worker.notify.outbox import Entry

SOURCE = Source("theta.cards", "payments", "cards", "https://theta.example/")
SENTENCE = (
    "cards: issuer=US-0 went from 5% to 80% of 400 at 2026-03-01 18:00:00 UTC, "
    "and explains 97% of the excess"
)
LINK = "https://theta.example/?monitor=cards#incident=a&name=issuer%3DUS-0"
PAGERDUTY = "pagerduty+https://pd.invalid/v2/enqueue?routing_key=KEY"


def body(url, record, source=SOURCE, now_ms=ONSET_MS + 60_000):
    return json.loads(body_for(parse_receiver(url), source, Entry(0, now_ms, record), now_ms))


def texts(value):
    if isinstance(value, str):
        return [value]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [text for each in inner for text in texts(each)]


@pytest.mark.parametrize(
    ("text", "url", "key"),
    [
        (PAGERDUTY, "https://pd.invalid/v2/enqueue", "KEY"),
        ("pagerduty+https://KEY@pd.invalid", "https://pd.invalid/v2/enqueue", "KEY"),
        ("alertmanager+http://am.invalid:9093", "http://am.invalid:9093/api/v2/alerts", ""),
        (
            "alertmanager+http://am.invalid/x/api/v2/alerts/",
            "http://am.invalid/x/api/v2/alerts",
            "",
        ),
        ("https://h.invalid/a+b?c=d", "https://h.invalid/a+b?c=d", ""),
    ],
)
def test_where_a_message_goes(text, url, key):
    receiver = parse_receiver(text)
    assert (receiver.url, receiver.routing_key) == (url, key)
    assert "invalid" not in repr(receiver) and "KEY" not in repr(receiver)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("pagerduty+https://pd.invalid/v2/enqueue", "needs its integration key"),
        ("https://hooks.slack.com/services/T/B/X", r"start its URL with slack\+"),
        ("ftp://h.invalid", "a receiver is"),
        ("http://[h.invalid", "a receiver is"),
        ("http://h.invalid/a http://h.invalid/b", "a receiver is"),
        ("", "a receiver is"),
    ],
)
def test_a_wrong_receiver_is_refused(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_receiver(text)


@pytest.mark.parametrize("url", ["theta.example", "https://me:pw@theta.example", "http://a/?b"])
def test_a_public_address_that_would_make_wrong_links_is_refused(url):
    with pytest.raises(UsageError, match="--public-url"):
        NotifySettings(public_url=url)


def test_a_webhook_gets_the_record_with_its_sentence_and_link():
    sent = body("https://h.invalid", incident())
    assert (sent["type"], sent["id"], sent["group"]) == ("incident", "a", "theta.cards")
    assert sent["cause"]["labels"] == {"issuer": "US-0"}
    assert (sent["summary"], sent["url"]) == (SENTENCE, LINK)


def test_slack_gets_the_sentence_and_the_link():
    sent = body("slack+https://h.invalid", incident())
    assert sent["text"] == sent["blocks"][0]["text"]["text"] == f"Open · {SENTENCE}"
    assert f"<{LINK.replace('&', '&amp;')}|Open the page>" in texts(sent)


@pytest.mark.parametrize("label", ["<!channel> @here *<http://x|y>*", "&<" * 5000, "語" * 9000])
def test_a_label_stays_text_in_slack_and_leaves_room_for_the_figures(label):
    sent = body("slack+https://h.invalid", incident(stream=f"k={label}"))
    [link] = [text for text in texts(sent) if "<" in text or ">" in text]
    assert re.fullmatch(r"<https://theta\.example/[^<>|@* ]+\|Open the page>", link)
    assert sent["mrkdwn"] is False and "5% to 80%" in sent["text"]
    assert max(map(len, texts(sent))) <= 3000


@pytest.mark.parametrize("end", ["resolved", "settled"])
def test_pagerduty_is_triggered_and_resolved_under_one_key(end):
    opened, updated, ended = (body(PAGERDUTY, incident(state=s)) for s in ("open", "updated", end))
    key = {"routing_key": "KEY", "dedup_key": "theta.cards/a"}
    assert ended == key | {"event_action": "resolve"}
    assert opened == updated and opened.items() > (key | {"event_action": "trigger"}).items()
    required = {"summary": SENTENCE, "source": "payments", "severity": "critical"}
    assert opened["payload"].items() > required.items()
    assert opened["links"][0]["href"] == LINK


def test_pagerdutys_limits_hold_for_the_longest_names():
    source = SOURCE._replace(group="g" * 238, monitor="")
    sent = body(PAGERDUTY, incident("i" * 32, stream="k=" + "x" * 600_000), source)
    assert len(sent["dedup_key"]) <= 255 and sent["dedup_key"].endswith("i" * 32)
    assert len(sent["payload"]["summary"]) <= 1024 and "5% to 80%" in sent["payload"]["summary"]
    assert len(json.dumps(sent)) < 512_000


def test_an_alert_keeps_its_labels_when_the_cause_changes_and_never_ends_before_it_starts():
    url = "alertmanager+http://am.invalid"
    [opened] = body(url, incident())
    [ended] = body(url, incident(state="resolved", stream="psp=b"), now_ms=ONSET_MS - 1000)
    assert opened["labels"] == ended["labels"]
    assert (opened["annotations"]["summary"], opened["generatorURL"]) == (SENTENCE, LINK)
    assert (opened["startsAt"], opened["endsAt"]) == (
        "2026-03-01T18:00:00Z",
        "2026-03-02T18:01:00Z",
    )
    assert ended["startsAt"] == ended["endsAt"] == "2026-03-01T17:59:59Z"
