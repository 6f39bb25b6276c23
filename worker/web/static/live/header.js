// The header: throughput, lag, rejects, and whether what is shown can be trusted.
"use strict";

const RATE_OVER_MS = 10e3;
const QUIET_AFTER_MS = 60e3;

let statuses = [];
let lastGrowthMs = null;
// When the worker last had all its figures.
let figuresFromMs = null;

function showState(tone, word, notice = "") {
  $("state").className = `pill ${tone}`;
  write($("state"), word);
  $("notice").className = tone;
  $("notice").hidden = !notice;
  write($("notice"), notice);
}

const ageOfFigures = () => (figuresFromMs == null ? "" : ` These figures are from ${timeline.exact(figuresFromMs)}.`);

function showLost() {
  if (monitorIsUnknown()) showState("bad", "No such monitor", `This worker has no monitor named “${monitor}”.`);
  else showState("bad", "Disconnected", `The connection to the worker is lost; trying again.${ageOfFigures()}`);
  document.body.classList.add("outdated");
  statuses = [];
}

function judge(status, rejectedShare) {
  const { shards, problems, worker, last_observation: last } = status;
  if (problems.length) {
    return ["warn", "Not ready", `The worker is not getting figures from Kafka: ${problems.join(", and ")}.${ageOfFigures()}`];
  }
  if (!status.complete) {
    return ["warn", "Partial", `Some streams are missing: ${shards.present} of ${shards.total} shards have been read.`];
  }
  if (status.trailing) {
    return ["warn", "Trailing", "Other workers' streams are out of date here while this worker works off its backlog."];
  }
  if (rejectedShare > 0.05) {
    return ["warn", "Rejecting", `${whole(100 * rejectedShare)}% of records are being rejected (${byReason(worker.rejected)}).`];
  }
  if (last == null) return ["warn", "Waiting", "No observations have been counted yet."];
  const ageMs = timeline.nowMs - Date.parse(last);
  if (ageMs < QUIET_AFTER_MS) return ["good", status.refresh_s > 3 ? `Live, every ${status.refresh_s} s` : "Live"];
  const newest = `The newest observation is from ${timeline.exact(Date.parse(last))}, ${duration(ageMs)} ago.`;
  if (timeline.nowMs - lastGrowthMs < QUIET_AFTER_MS) return ["warn", "Behind", `Counting older data. ${newest}`];
  return ["warn", "Stale", `No new data. ${newest}`];
}

function showStatus(status) {
  timeline.nowMs = Date.parse(status.time);
  const { worker, shards } = status;
  const current = shards.present > 0 && !status.problems.length;
  if (current && status.complete) figuresFromMs = timeline.nowMs;
  document.body.classList.toggle("outdated", !current);
  const previous = statuses.at(-1);
  // Counts that are missing, or that fell with a restart, would give a false rate.
  if (previous && (previous.observations == null || worker.records < previous.worker.records)) statuses = [];
  else if (previous && status.observations > previous.observations) lastGrowthMs = timeline.nowMs;
  statuses = [...statuses.filter(({ time }) => timeline.nowMs - Date.parse(time) <= RATE_OVER_MS), status];

  const [first] = statuses;
  const seconds = (timeline.nowMs - Date.parse(first.time)) / 1e3;
  const known = seconds > 0.5 && status.observations != null;
  const rate = known ? compact(Math.max(0, status.observations - first.observations) / seconds) : "–";
  const rejected = sum(worker.rejected);
  const newlyRejected = rejected - sum(first.worker.rejected);
  const here = shardsAreShared(status) ? ", this worker" : "";
  fillTerms($("vitals"), [
    ["Observations a second", rate],
    [`Lag in records${here}`, count(worker.lag_records)],
    [`Rejected${here}`, count(rejected), newlyRejected ? "warn" : "", byReason(worker.rejected)],
    ["Streams", shards.present ? whole(status.streams) : "–"],
  ]);
  fillTerms($("method"), status.method);
  showScope(status.scope);
  write($("title"), status.topic);
  write($("subtitle"), `group ${status.group}`);
  document.title = `θ ${monitor || status.topic}`;
  showState(...judge(status, newlyRejected / (worker.records - first.worker.records)));
}

const shardsAreShared = ({ shards }) => shards.owned < shards.total;

$("explain").onclick = () => {
  $("method").hidden = !$("method").hidden;
  $("explain").setAttribute("aria-expanded", !$("method").hidden);
};
