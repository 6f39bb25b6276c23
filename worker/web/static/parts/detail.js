// One stream's panel: its current θ, its windows and its likelihood, around the other parts.
"use strict";

let drawLikelihood = null;

function spanCells(label, counts, interval = counts.interval) {
  const { theta, n1, n0, log_likelihood: logLikelihood } = counts;
  const likely = logLikelihood == null ? "" : precise(logLikelihood);
  return [label, share(theta, interval), theta == null ? "–" : range(interval), whole(n1), whole(n1 + n0), likely];
}

function spans(stream) {
  // The corrected prevalence stands under the θ that it comes from.
  const rowsOf = (label, counts) => {
    const { prevalence } = counts;
    if (prevalence?.value == null) return [spanCells(label, counts)];
    const corrected = `↳ prevalence${prevalence.out_of_range ? ", outside the test's range" : ""}`;
    return [spanCells(label, counts), [corrected, share(prevalence.value, prevalence.interval), range(prevalence.interval), "", "", ""]];
  };
  const since = stream.since_shift;
  return [
    ...Object.entries(stream.windows).flatMap(([name, counts]) => rowsOf(`Last ${name}${counts.partial ? ", still filling" : ""}`, counts)),
    ...(stream.last_shift ? [spanCells("Since the shift (anytime interval)", since, since.anytime_interval)] : []),
    ...rowsOf(stream.partial ? "Since its grouping was added" : "All time", stream),
  ];
}

const makeSpan = () => element("tr", "", element("td"), ...Array.from({ length: 5 }, () => element("td", "number")));

function badges(stream) {
  const shift = stream.last_shift;
  const all = stream.firing.map((side) => ["firing", `● ${side} ${stream.thresholds[side] ?? "threshold"}`]);
  if (stream.learning) all.push(["warn", "learning"]);
  if (stream.partial) all.push(["warn", "partial"]);
  if (!shift) return all;
  const words = `${ARROWS[shift.direction]} shifted ${shift.direction} · ${timeline.brief(placeOf(shift))}`;
  return [[shiftTone(stream) || "quiet", words], ...all];
}

function oneIn(theta) {
  const rarer = Math.min(theta, 1 - theta);
  if (!(rarer > 0 && rarer < 0.01)) return "";
  return ` · ${theta > 0.5 ? "all but " : ""}1 in ${whole(+(1 / rarer).toPrecision(3))}`;
}

function showHeadline(stream) {
  const { theta, interval, n1, n0, interval_dispersion: dispersion } = currentOf(stream, stream.window);
  const span = stream.window ? ` in the last ${stream.window}` : "";
  write($("theta"), share(theta, interval));
  $("interval").title = dispersion > 1 ? `This stream varies ${precise(dispersion)} times as much as independent observations would` : "";
  if (theta == null) {
    const last = stream.last_observation;
    write($("interval"), `No observations${span}`);
    write($("basis"), last ? `The newest was ${timeline.brief(Date.parse(last))}` : "");
  } else {
    write($("interval"), `${range(interval)} at ${percent(stream.confidence)} confidence${allowance(dispersion)}`);
    write($("basis"), `${whole(n1)} of ${whole(n1 + n0)}${span}${oneIn(theta)}`);
  }
}

// Records that repeated, changed or took back earlier ones, by the API's name for each kind.
const REVISIONS = {
  duplicates: "duplicate",
  corrections: "correction",
  withdrawals: "withdrawal",
  outdated: "outdated version",
  forgotten: "possibly forgotten id",
  restarts: "counter restart",
};

function showRevisions(revisions = {}) {
  const kinds = Object.entries(REVISIONS).filter(([kind]) => revisions[kind]);
  $("revisions").hidden = !kinds.length;
  write($("revisions"), `In all: ${kinds.map(([kind, noun]) => counted(revisions[kind], noun)).join(", ")}`);
}

function showPrevalence({ prevalence }) {
  $("corrected").hidden = prevalence?.value == null;
  if ($("corrected").hidden) return;
  const { value, interval, sensitivity, specificity, out_of_range: outOfRange } = prevalence;
  write($("prevalence"), share(value, interval));
  write($("prevalence-interval"), `${range(interval)}, corrected for the test`);
  const test = `sensitivity ${percent(sensitivity)}, specificity ${percent(specificity)}`;
  write($("prevalence-basis"), outOfRange ? `θ is outside the range of a test with ${test}` : test);
}

// What --where leaves of the data, which "all" would otherwise seem to cover.
function showScope(scope) {
  $("scope").hidden = !scope;
  write($("scope"), `Only where ${scope}`);
}

function showName(name) {
  write($("name"), name);
  $("show-all").hidden = name === "all";
  $("show-all").onclick = () => chooseStream("all");
}

function showStream(stream, answered) {
  $("detail").classList.remove("missing");
  $("find-similar").hidden = true;
  showName(stream.stream);
  fillList($("badges"), badges(stream), () => element("span"), (badge, [tone, words]) => {
    badge.className = `pill ${tone}`;
    write(badge, words);
  });
  const windows = Object.keys(stream.windows);
  fillChoice($("window-choice"), windows.map((window) => [window, window === stream.window, () => choose({ window, from: "", to: "" })]));
  fillList($("spans"), spans(stream), makeSpan, (row, cells) => cells.forEach((text, i) => write(row.children[i], text)));
  const figures = [stream, stream.since_shift, ...Object.values(stream.windows)];
  write($("interval-heading"), allowance(...figures.map((each) => each.interval_dispersion)) ? "Widened interval" : "Interval");
  showHeadline(stream);
  showAnswers(stream.answers, answered);
  showPrevalence(currentOf(stream, stream.window));
  showRevisions(stream.revisions);
  showOwnAlerts(stream);
  showHistory(stream);
  drawLikelihood ??= likelihoodChart($("likelihood"), $("likelihood-readout"));
  drawLikelihood(stream.likelihood && { ...stream.likelihood, confidence: stream.confidence });
}

// With `absent` it is known not to exist.
function showNoStream(name, why, absent = false) {
  if (absent && causes.includes(name)) why = "these labels are shared by several streams";
  $("find-similar").hidden = !absent;
  $("find-similar").onclick = () => {
    $("search").value = name.replaceAll(",", " ");
    choose({ q: $("search").value, grouping: "", only: "", offset: "0" });
    bringIntoView($("streams"));
  };
  $("detail").classList.add("missing");
  showName(name);
  $("badges").replaceChildren();
  $("window-choice").replaceChildren();
  $("corrected").hidden = true;
  showRevisions();
  write($("theta"), "–");
  write($("interval"), why[0].toUpperCase() + why.slice(1));
  write($("basis"), "");
}


for (const button of document.querySelectorAll("[data-jump]")) button.onclick = () => $(button.dataset.jump).scrollIntoView();
// On a narrow screen the panel is not the first thing, so a link to a stream goes down to it.
addEventListener("load", () => chosen.name === "all" || chosen.incident || bringIntoView($("detail")));
