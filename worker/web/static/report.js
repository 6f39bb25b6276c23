// Feeds the page from the data inside a report.
"use strict";

const report = JSON.parse($("report").textContent);

function showChosen() {
  const words = chosen.q.toLowerCase().split(/\s+/);
  const order = report.orders[chosen.sort]?.[chosen.order] ?? report.orders.shift.desc;
  const found = order
    .map((index) => report.streams[index])
    .filter(({ stream }) => words.every((word) => stream.toLowerCase().includes(word)));
  const offset = +chosen.offset || 0;
  const omitted = report.stream_count - report.streams.length;
  const note = omitted ? `; ${whole(omitted)} other streams are not in this report` : "";
  showStreams({ streams: found.slice(offset, offset + PAGE_SIZE), offset, matched: found.length, note });
  const stream = report.streams.find(({ stream }) => stream === chosen.name);
  if (stream) showStream(stream);
  else showNoStream(chosen.name, "this stream is not in the report");
}

Object.assign(timeline, { byRow: report.by_row, utc: true });
document.body.classList.add("report");
for (const id in QUESTIONS) $(id).replaceWith($(id).value);
write($("title"), report.title);
write($("subtitle"), report.by_row ? "Theta report, in row order" : "Theta report, times in UTC");
showTiles([
  ["Observations", whole(report.observations)],
  ["Rejected", whole(sum(report.rejected)), sum(report.rejected) ? "warn" : ""],
  ...(sum(report.skipped) ? [["Skipped", whole(sum(report.skipped))]] : []),
  ["Alerts", report.alerts.total || !report.alerts.learning ? whole(report.alerts.total) : "Learning"],
  ["Streams", whole(report.stream_count)],
]);
if (sum(report.rejected)) {
  $("notice").className = "warn";
  $("notice").hidden = false;
  write($("notice"), `Rejected and not counted: ${byReason(report.rejected)}`);
}
const method = [...report.method, ...(sum(report.skipped) ? [["Skipped", byReason(report.skipped)]] : [])];
$("method").hidden = !method.length;
$("method").append(...method.map(([label, text]) => element("div", "", element("dt", "quiet", label), element("dd", "", text))));
showAlerts(report.alerts);
followChoices(showChosen);
