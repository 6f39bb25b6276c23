// One stream: its current θ, charts, windows and answers.
"use strict";

let charts = null;

function spanCells(label, counts, interval = counts.interval) {
  const { theta, n1, n0, log_likelihood: logLikelihood } = counts;
  const likely = logLikelihood == null ? "" : precise(logLikelihood);
  return [label, share(theta, interval), theta == null ? "–" : range(interval), whole(n1), whole(n1 + n0), likely];
}

function spans(stream) {
  const rows = Object.entries(stream.windows).map(([name, counts]) =>
    spanCells(`Last ${name}${counts.partial ? ", still filling" : ""}`, counts),
  );
  const since = stream.since_shift;
  const { prevalence } = currentOf(stream, stream.window);
  if (stream.last_shift) rows.push(spanCells("Since the shift (anytime interval)", since, since.anytime_interval));
  rows.push(spanCells("All time", stream));
  if (prevalence?.value != null) {
    const label = [
      "Corrected prevalence",
      stream.window && `last ${stream.window}`,
      prevalence.out_of_range && "outside the test's range",
    ].filter(Boolean).join(", ");
    rows.push([label, share(prevalence.value, prevalence.interval), range(prevalence.interval), "", "", ""]);
  }
  return rows;
}

function makeSpan() {
  const classes = ["", "number", "number", "number wide-only", "number", "number wide-only"];
  return element("tr", "", ...classes.map((className) => element("td", className)));
}

function badges(stream) {
  const shift = stream.last_shift;
  const all = stream.firing.map((side) => ["firing", `● ${side} ${stream.thresholds[side] ?? "threshold"}`]);
  if (stream.learning) all.push(["warn", "learning what is usual"]);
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

function showName(name) {
  write($("name"), name);
  $("name").title = name;
  $("show-all").hidden = name === "all";
}

function showStream(stream, answered) {
  $("detail").classList.remove("missing");
  charts ??= {
    overTime: overTimeChart($("over-time"), $("over-time-readout")),
    likelihood: likelihoodChart($("likelihood"), $("likelihood-readout")),
  };
  showName(stream.stream);
  fillList($("badges"), badges(stream), () => element("span"), (badge, [tone, words]) => {
    badge.className = `pill ${tone}`;
    write(badge, words);
  });
  fillList($("window-choice"), Object.keys(stream.windows), () => element("button"), (button, window) => {
    button.onclick = () => choose({ window });
    button.setAttribute("aria-pressed", window === stream.window);
    write(button, window);
  });
  fillList($("spans"), spans(stream), makeSpan, (row, cells) => cells.forEach((text, i) => write(row.children[i], text)));
  const figures = [stream, stream.since_shift, ...Object.values(stream.windows)];
  write($("interval-heading"), allowance(...figures.map((each) => each.interval_dispersion)) ? "Widened interval" : "Interval");
  showHeadline(stream);
  showAnswers(stream.answers, answered);
  charts.overTime(stream);
  charts.likelihood(stream.likelihood && { ...stream.likelihood, confidence: stream.confidence });
}

function showNoStream(name, why) {
  $("detail").classList.add("missing");
  showName(name);
  $("badges").replaceChildren();
  write($("theta"), "–");
  write($("interval"), why[0].toUpperCase() + why.slice(1));
  write($("basis"), "");
}

// `tiles` are [label, value, tone, tooltip].
function showTiles(tiles) {
  const make = () => element("div", "", element("dt"), element("dd"));
  fillList($("vitals"), tiles, make, (tile, [label, value, tone = "", tooltip = ""]) => {
    write(tile.firstChild, label);
    write(tile.lastChild, value);
    tile.lastChild.className = tone;
    tile.title = tooltip;
  });
}

const byReason = (counts) => Object.entries(counts).map(([reason, n]) => `${reason}: ${whole(n)}`).join(", ");
const sum = (counts) => Object.values(counts).reduce((total, n) => total + n, 0);
