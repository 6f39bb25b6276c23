// Keeps the page fed: a request for whatever the viewer has just chosen, then one event stream.
"use strict";

const SILENCE_MS = 8000;
const RETRY_MS = 2000;
// Typing would otherwise open an event stream for every key.
const SETTLE_MS = 600;
// How long a part may go on showing the choice before, which spares a flicker at every click.
const PATIENCE_MS = 500;

let source = null;
let timer = null;
let patience = null;
let lost = false;

function showParts() {
  const waiting = lost ? "Not known while disconnected" : patience == null ? "Loading" : "";
  // Times cannot be told before the first status brings the worker's clock.
  if (timeline.nowMs != null || lost) for (const part in PARTS) showPart(part, waiting);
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
  lost = true;
  showLost();
  showParts();
  listenIn(RETRY_MS);
}

function expectNews() {
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE_MS);
}

function listen() {
  const watched = { ...asked };
  source = new EventSource(apiAddress("events", watched));
  source.onerror = lose;
  for (const part in watched) {
    source.addEventListener(part, ({ data }) => keep(part, watched[part], JSON.parse(data)));
  }
  // A status ends each round of events. All is redrawn then, since "5 s ago" ages too.
  source.addEventListener("status", ({ data }) => {
    const status = JSON.parse(data);
    lost = false;
    expectNews();
    showStatus(status);
    offered.groupings = status.groupings;
    if (status.complete) offered.windows = status.windows;
    refresh();
  });
  expectNews();
}

async function ask(part, query) {
  try {
    keep(part, query, await (await fetch(apiAddress(part, query))).json());
    showParts();
  } catch {
    // The event stream reports a lost connection, and brings this answer once it is back.
  }
}

function refresh() {
  const first = !Object.keys(asked).length;
  const changed = Object.entries(queries()).filter(([part, query]) => query !== asked[part]);
  for (const [part, query] of changed) {
    asked[part] = query;
    if (!first) ask(part, query);
  }
  if (changed.length) {
    clearTimeout(patience);
    patience = setTimeout(() => ((patience = null), showParts()), PATIENCE_MS);
    listenIn(first ? 0 : SETTLE_MS);
  }
  showParts();
}

document.addEventListener("visibilitychange", () => listenIn(0));
followChoices(refresh);
