// Keeps the page fed: a request for whatever the viewer has just chosen, then one event stream.
"use strict";

const SILENCE_MS = 8000;
const RETRY_MS = 2000;
// Typing would otherwise open an event stream for every key.
const SETTLE_MS = 600;

// By part of the page: the query that is wanted, and the last answer with the query that it is for.
const asked = {};
const latest = {};
const lastComplete = {};
let source = null;
let timer = null;

// While shards are missing, an empty answer means "not known", not "none".
const SHOW = {
  streams({ body: page }) {
    if (page.error) return choose({ ...DEFAULTS, name: chosen.name });
    if (page.complete && page.offset && !page.streams.length) return choose({ offset: "0" });
    showStreams(page);
  },
  stream({ body: stream, query }) {
    if (!stream.error) showStream(stream, Object.fromEntries(new URLSearchParams(query)));
    else showNoStream(chosen.name, stream.complete ? stream.error : "not known until the worker has read its state");
  },
  alerts: ({ body }) => showAlerts(body),
};

function queries() {
  const { name, window, ...table } = chosen;
  const questions = Object.fromEntries(Object.keys(QUESTIONS).map((id) => [id, typedQuestion(id)]));
  const query = (values) => `${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
  return {
    streams: query({ ...table, window, limit: PAGE_SIZE }),
    stream: query({ name, window, ...questions }),
    alerts: query({ limit: 30 }),
  };
}

// A worker that has lost Kafka has no shards. Its last whole answer is then the best there is.
function keep(part, query, body) {
  if (query !== asked[part]) return;
  if (body.complete) lastComplete[part] = { query, body };
  const fallsBack = !body.shards?.present && lastComplete[part]?.query === query;
  latest[part] = fallsBack ? lastComplete[part] : { query, body };
}

function hangUp() {
  source?.close();
  source = null;
  clearTimeout(timer);
}

function listenIn(delayMs) {
  hangUp();
  // A browser allows few connections to one host, so hidden tabs give theirs up.
  if (!document.hidden) timer = setTimeout(listen, delayMs);
}

function lose() {
  showLost();
  listenIn(RETRY_MS);
}

function expectNews() {
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE_MS);
}

function listen() {
  const watched = { ...asked };
  source = new EventSource(`api/events?${new URLSearchParams(watched)}`);
  source.onerror = lose;
  for (const part in watched) {
    source.addEventListener(part, ({ data }) => keep(part, watched[part], JSON.parse(data)));
  }
  // A status ends each round of events. All is redrawn then, since "5 s ago" ages too.
  source.addEventListener("status", ({ data }) => {
    expectNews();
    showStatus(JSON.parse(data));
    for (const part in latest) if (latest[part].query === asked[part]) SHOW[part](latest[part]);
  });
  expectNews();
}

async function ask(part, query) {
  try {
    const response = await fetch(`api/${part}?${query}`);
    keep(part, query, await response.json());
    if (timeline.nowMs != null && query === asked[part]) SHOW[part](latest[part]);
  } catch {
    // The event stream reports a lost connection, and brings this answer once it is back.
  }
}

function refresh() {
  const first = !Object.keys(asked).length;
  for (const [part, query] of Object.entries(queries())) {
    if (query === asked[part]) continue;
    asked[part] = query;
    if (!first) ask(part, query);
  }
  if (latest.streams?.body.streams) showStreams(latest.streams.body);
  if (latest.stream?.body.stream) SHOW.stream(latest.stream);
  listenIn(first ? 0 : SETTLE_MS);
}

for (const id in QUESTIONS) $(id).oninput = refresh;
document.addEventListener("visibilitychange", () => listenIn(0));
followChoices(refresh);
