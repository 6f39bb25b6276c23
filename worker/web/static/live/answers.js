// The API's answers: which are wanted for what the viewer has chosen, and which may be shown.
"use strict";

const MOST_A_REQUEST = 500;

// What the worker has, as its status last said. An address may name others.
const offered = { windows: null, groupings: [] };
// By part of the page: the query that is wanted, and the last answer with the query that it is for.
const asked = {};
const latest = {};
const lastComplete = {};

const queryOf = (values) => `${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
const incidentsToList = () => chosen.incidents || "open";

function queries() {
  const { name, q, only, sort, order, offset } = chosen;
  const window = offered.windows?.includes(chosen.window) === false ? "" : chosen.window;
  const grouping = groupingToList(offered.groupings);
  const questions = Object.fromEntries(Object.keys(QUESTIONS).map((id) => [id, typedQuestion(id)]));
  return {
    incidents: queryOf({ only: incidentsToList() === "open" && "open", first: chosen.incident, offset: chosen.incident_offset, limit: INCIDENTS_A_PAGE }),
    streams: queryOf({ q, grouping, only, sort, order, window, offset, limit: STREAMS_A_PAGE }),
    stream: queryOf({ name, window, ...questions }),
    alerts: queryOf({ stream: chosen.alerts === "own" && name, offset: chosen.alert_offset, limit: ALERTS_A_PAGE }),
  };
}

// Whether an answer is about what is wanted. One to other questions still has the right figures.
function fits(answer, part) {
  const subject = (query) => `${[...new URLSearchParams(query)].filter(([key]) => !(key in QUESTIONS))}`;
  return !!answer && subject(answer.query) === subject(asked[part]);
}

const isEmpty = (part, body) => !!body.error || body[part]?.length === 0;

// A worker that has lost Kafka, or is starting again, lacks shards. Where that leaves nothing to
// show, its last whole answer is the best there is.
function keep(part, query, body) {
  if (query !== asked[part]) return;
  if (body.complete) lastComplete[part] = { query, body };
  const fallsBack = !body.complete && isEmpty(part, body) && fits(lastComplete[part], part);
  latest[part] = fallsBack ? { ...lastComplete[part], outdated: true } : { query, body };
}

const NOTHING = { streams: [], alerts: [], incidents: [], offset: 0, matched: 0, total: 0, open: 0 };
// `unknown` says why an empty answer does not mean "none".
const PARTS = {
  incidents: {
    card: "incident-card",
    pages: ["incident_offset", INCIDENTS_A_PAGE],
    show: (body, unknown) => showIncidents(body, incidentsToList(), unknown),
  },
  streams: { card: "streams", pages: ["offset", STREAMS_A_PAGE], show: showStreams },
  alerts: { card: "alert-card", pages: ["alert_offset", ALERTS_A_PAGE], show: showAlerts },
  stream: {
    card: "detail",
    show(body, unknown, query) {
      if (body.stream) showStream(body, Object.fromEntries(new URLSearchParams(query)));
      else showNoStream(chosen.name, unknown, body.complete);
    },
  },
};

// With no answer that fits, the part says `waiting`, or without that is left as it is.
function showPart(part, waiting = "") {
  const { card, pages, show } = PARTS[part];
  if (!fits(latest[part], part)) return waiting && show(NOTHING, waiting);
  const { body, query, outdated = false } = latest[part];
  const matched = body.matched ?? body.total;
  if (pages && body.complete && body.offset && body.offset >= matched) {
    const [key, size] = pages;
    return choose({ [key]: `${lastOffset(matched, size)}` }, { amend: true });
  }
  $(card).classList.toggle("outdated", outdated);
  show({ ...NOTHING, ...body }, body.complete ? (body.error ?? "") : "Not known yet", query);
}

// All pages of a list. Only the order by name holds still from one request to the next.
async function everyItem(part) {
  const query = new URLSearchParams(asked[part]);
  query.set("limit", MOST_A_REQUEST);
  if (part === "streams" && latest.streams.body.matched > MOST_A_REQUEST) {
    query.set("sort", "name");
    query.set("order", "asc");
  }
  const items = new Map();
  for (let offset = 0; offset != null; ) {
    query.set("offset", offset);
    const page = await (await fetch(apiAddress(part, query))).json();
    if (!page.complete) throw new Error("shards are missing");
    for (const item of page[part]) items.set(item.id ?? item.stream, item);
    offset = page.next_offset;
  }
  return [...items.values()];
}

offerDownload($("save-streams"), "streams.csv", async () => {
  const { window } = latest.streams.body;
  return (await everyItem("streams")).map((stream) => streamCells(stream, window));
});
offerDownload($("save-alerts"), "alerts.csv", async () => (await everyItem("alerts")).map(alertCells));
