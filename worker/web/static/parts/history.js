// A stream's history: which part of it is in view, the zoom's buttons, and its download.
"use strict";

// A report sets the range to open on, which leaves stray dates out, and the length of its periods.
const charting = { range: null, length: null, months: 0 };

let drawHistory = null;
let pointedAt = null;

function periodsOf({ edges, n1, n0, theta, interval, interval_dispersion: dispersion, usual, prevalence }) {
  return theta.map((_, i) => ({
    start: edges[i],
    end: edges[i + 1],
    n1: n1[i],
    n0: n0[i],
    theta: theta[i],
    interval: interval[i],
    dispersion: dispersion[i],
    usual: usual[i],
    prevalence: prevalence && { value: prevalence.value[i], interval: prevalence.interval[i] },
  }));
}

const zoomTo = (from, to) => choose({ from: `${Math.floor(from)}`, to: `${Math.ceil(to)}` });
const resetZoom = () => choose({ from: "", to: "" });

function historyCaption(periods, confidence) {
  const known = periods.filter(({ theta }) => theta != null);
  if (!known.length) return "no observations in this time";
  const length = charting.length ?? Math.max(...known.map(({ start, end }) => end - start));
  const every = charting.months ? everyMonths(charting.months) : timeline.every(length);
  return `${every}, with ${percent(confidence)} intervals${allowance(...known.map(({ dispersion }) => dispersion))}`;
}

function showZoom(all, [from, to], [first, last], zoomed) {
  const outside = all.filter(({ start, end }) => end <= first || start >= last);
  const strays = sum(outside.map(({ n1, n0 }) => n1 + n0));
  const width = to - from;
  $("zoom-in").disabled = all.filter(({ start, end }) => start < to && end > from).length < 3;
  $("zoom-in").onclick = () => {
    const middle = Math.min(Math.max(pointedAt ?? from + width / 2, from + width / 4), to - width / 4);
    zoomTo(middle - width / 4, middle + width / 4);
  };
  $("zoom-out").disabled = !zoomed;
  $("zoom-out").onclick = () => {
    const start = Math.max(first, Math.min(from - width / 2, last - 2 * width));
    if (2 * width >= last - first) resetZoom();
    else zoomTo(start, start + 2 * width);
  };
  $("zoom-reset").hidden = !zoomed;
  $("zoom-reset").onclick = resetZoom;
  $("strays").hidden = zoomed || !strays;
  $("strays").onclick = () => zoomTo(Math.min(first, all[0].start), Math.max(last, all.at(-1).end));
  write($("strays"), `Show ${counted(strays, "observation")} dated far from the rest`);
}

function periodCells(stream, period) {
  const { start, end, usual } = period;
  return [
    ...Object.entries({ start: timeline.stamp(start), end: timeline.stamp(end), stream }),
    ...figureCells(period),
    ...Object.entries({ usual_low: usual[0], usual_high: usual[1] }),
  ];
}

function showHistory({ stream, history, thresholds, confidence, learning }) {
  drawHistory ??= overTimeChart($("over-time"), $("over-time-readout"), { onPoint: (at) => (pointedAt = at), onZoom: zoomTo });
  const all = periodsOf(history);
  const unzoomed = charting.range ?? [history.edges[0], history.edges.at(-1)];
  const zoomed = chosen.from !== "" && chosen.to !== "" && +chosen.from < +chosen.to;
  const [from, to] = zoomed ? [+chosen.from, +chosen.to] : unzoomed;
  const periods = all.filter(({ start, end }) => start < to && end > from);
  // Thresholds and what is usual are of θ.
  const corrected = chosen.plot === "prevalence" && !!history.prevalence;
  const drawn = periods.map((period) =>
    corrected
      ? { ...period, value: period.prevalence.value, band: period.prevalence.interval, usual: [null, null] }
      : { ...period, value: period.theta, band: period.interval },
  );
  drawHistory({
    periods: drawn,
    from,
    to,
    thresholds: corrected ? {} : thresholds,
    shifts: history.shifts,
    quantity: corrected ? "prevalence" : "θ",
    caption: historyCaption(periods, confidence),
  });

  write($("over-time-title"), `${corrected ? "Corrected prevalence" : "θ"} over time`);
  $("usual-key").hidden = !drawn.some(({ usual }) => usual[0] != null);
  write($("usual-key"), learning ? "usual range so far" : "usual range");
  const plots = history.prevalence ? [["θ", "theta"], ["Prevalence", "prevalence"]] : [];
  fillChoice($("plot-choice"), plots.map(([label, plot]) => [label, plot === chosen.plot, () => choose({ plot })]));
  showZoom(all, [from, to], unzoomed, zoomed);
  const known = periods.filter(({ theta }) => theta != null);
  offerDownload($("save-periods"), "periods.csv", () => known.map((period) => periodCells(stream, period)));
}
