// A report's head: what was read, over which dates, and what the reader should know of it.
"use strict";

function showHead({ names, alerts, incidents }) {
  const { covered, rejected, skipped, notes } = report;
  const dates = covered ? `, ${covered.map((at) => timeline.exact(at)).join(" to ")}` : "";
  write($("title"), report.title);
  write($("subtitle"), `Theta report${dates}${report.by_row ? "" : `, times in ${report.zone}`}`);
  fillTerms($("vitals"), [
    ["Observations", whole(report.observations)],
    ["Rejected", whole(sum(rejected)), sum(rejected) ? "warn" : "", byReason(rejected)],
    ...(sum(skipped) ? [["Skipped", whole(sum(skipped))]] : []),
    ["Incidents", whole(incidents.length)],
    ["Alerts", alerts.length || !report.learning ? whole(alerts.length) : "Learning"],
    ["Streams", whole(names.length)],
  ]);
  $("notice").className = "warn";
  $("notice").hidden = !notes.length;
  write($("notice"), notes.join("\n"));
  fillTerms($("method"), [...report.method, ...(sum(skipped) ? [["Skipped", byReason(skipped)]] : [])]);
  $("method").hidden = false;
  showScope(report.scope);
}
