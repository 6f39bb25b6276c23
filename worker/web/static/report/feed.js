// Feeds the page from a report's contents, as the API feeds the live page.
"use strict";

// Paper has no buttons to turn a list's pages.
const PRINTED = { streams: 200, alerts: 2000, incidents: 500 };

function pageOf(items, offset, size, printedSize) {
  const start = printing ? 0 : Math.min(+offset, lastOffset(items.length, size));
  return { offset: start, matched: items.length, items: items.slice(start, start + (printing ? printedSize : size)) };
}

function listStreams({ keys, orders, firing, grouping_places: groupingPlaces, summaryAt }) {
  const words = searchKey(chosen.q).split(/\s+/);
  const found = orders[chosen.sort][chosen.order].filter(
    (place) => (!chosen.only || firing[place]) && words.every((word) => keys[place].includes(word)),
  );
  const within = (index) => found.filter((place) => groupingPlaces[place] === index);
  const names = report.groupings;
  const grouping = groupingToList(names);
  const places = grouping ? within(names.indexOf(grouping)) : found;
  const { items, ...page } = pageOf(places, chosen.offset, STREAMS_A_PAGE, PRINTED.streams);
  const groupings = names.map((name, index) => ({ name, matched: within(index).length }));
  showStreams({ ...page, streams: items.map(summaryAt), grouping, groupings, firing: sum(firing) });
  if (printing && names.length > 1 && !chosen.grouping) {
    // Paper has no tabs either, so the groupings follow each other, each under a heading.
    const streams = groupings.flatMap(({ name, matched }, index) => {
      const some = within(index).slice(0, Math.ceil(PRINTED.streams / names.length)).map(summaryAt);
      if (some.length) some[0].heading = `By ${name}: ${whole(some.length)} of ${whole(matched)}`;
      return some;
    });
    showStreams({ streams, offset: 0, matched: sum(groupings.map(({ matched }) => matched)), groupings: [], firing: sum(firing) });
  }
  offerDownload($("save-streams"), "streams.csv", () => places.map((place) => streamCells(summaryAt(place))));
}

function listAlerts({ alerts, names, summaryAt }) {
  const own = chosen.alerts === "own";
  const listed = own ? alerts.filter(({ stream }) => stream === chosen.name) : alerts;
  const learning = own ? +(names.includes(chosen.name) && summaryAt(names.indexOf(chosen.name)).learning) : report.learning;
  const { items, offset } = pageOf(listed, chosen.alert_offset, ALERTS_A_PAGE, PRINTED.alerts);
  showAlerts({ alerts: items, offset, total: listed.length, learning });
  offerDownload($("save-alerts"), "alerts.csv", () => listed.map(alertCells));
}

// A file is mostly the past, so those that have ended are listed too, unless the reader hides them.
function listIncidents({ incidents }) {
  const listed = chosen.incidents || "all";
  const open = incidents.filter(isOpen);
  const { items, ...page } = pageOf(listed === "all" ? incidents : open, chosen.incident_offset, INCIDENTS_A_PAGE, PRINTED.incidents);
  showIncidents({ ...page, incidents: items, total: incidents.length, open: open.length }, listed);
}

async function showChosenStream({ names, summaryAt }) {
  const { name } = chosen;
  const place = names.indexOf(name);
  if (place < 0) return showNoStream(name, "the report has no such stream", true);
  const detail = await detailAt(place);
  if (name === chosen.name) showStream({ ...summaryAt(place), ...detail });
}

timeline.byRow = report.by_row;
timeline.useZone(report.zone);
Object.assign(charting, report.charting);
document.body.classList.add("report");
// Their answers were worked out when the report was made.
for (const id in QUESTIONS) {
  $(id).hidden = true;
  $(id).after(DEFAULTS[id]);
}

readContents().then((contents) => {
  const showLists = () => [listIncidents, listStreams, listAlerts].forEach((list) => list(contents));
  showHead(contents);
  followChoices(() => {
    showLists();
    showChosenStream(contents);
  });
  for (const event of ["beforeprint", "afterprint"]) addEventListener(event, showLists);
});
