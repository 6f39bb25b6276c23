"""Clients that read a worker over HTTP."""

import json
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families


def get(url, method="GET", headers=None):
    """The status, headers and text of the reply."""
    request = urllib.request.Request(url, method=method, headers=headers or {})
    try:
        reply = urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.headers, reply.read().decode()


def ask(url, endpoint, **parameters):
    return json.loads(get(f"{url}/api/{endpoint}?{urlencode(parameters)}")[2])


def is_ready(url):
    try:
        return get(f"{url}/readyz")[0] == 200
    except OSError:
        return False


def scrape(url):
    """Each sample name's list of (labels, value)."""
    samples = {}
    for family in text_string_to_metric_families(get(f"{url}/metrics")[2]):
        for sample in family.samples:
            samples.setdefault(sample.name, []).append((sample.labels, sample.value))
    return samples


@contextmanager
def listening(url, query="", headers=None):
    """An iterator of events, each a dict of its fields."""
    request = urllib.request.Request(f"{url}/api/events?{query}", headers=headers or {})

    def events(lines):
        fields = {}
        for line in lines:
            name, _, value = line.decode().removesuffix("\n").partition(": ")
            if name:
                fields[name] = json.loads(value) if name == "data" else value
            else:
                if "event" in fields:
                    yield fields
                fields = {}

    with urllib.request.urlopen(request, timeout=30) as reply:
        yield events(reply)
