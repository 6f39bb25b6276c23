// The charts of the page and the report. They draw what they are given, and estimate nothing.
"use strict";

const rootStyle = getComputedStyle(document.documentElement);
const colour = (name) => rootStyle.getPropertyValue(`--${name}`).trim();
const remPx = () => parseFloat(rootStyle.fontSize);
const chartFont = (scale = 1) => `${Math.round(0.82 * remPx() * scale)}px system-ui, sans-serif`;

// uPlot's own steps lose precision below a millionth.
const SHARE_STEPS = Array.from({ length: 13 }, (_, i) => [1, 2, 5].map((m) => +`${m}e${i - 12}`)).flat();

function axis(options) {
  const grid = { stroke: () => colour("line"), width: 1 };
  return { stroke: () => colour("quiet"), font: chartFont(), grid, ticks: { show: false }, ...options };
}

function shareAxis(options) {
  const values = (plot, splits, index, space, step) =>
    splits.map((split) => split.toFixed(Math.max(0, -Math.floor(Math.log10(step) + 1e-9))));
  return axis({ incrs: SHARE_STEPS, values, ...options });
}

function plotIn(holder, options) {
  const size = () => ({ width: holder.clientWidth, height: holder.clientHeight });
  const cursor = { y: false, points: { show: false }, drag: { x: false, y: false } };
  const data = options.series.map(() => []);
  const plot = new uPlot({ ...size(), legend: { show: false }, cursor, ...options }, data, holder);
  new ResizeObserver(() => plot.setSize(size())).observe(holder);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw());
  return plot;
}

// A dashed line across the plot, at a value of the scale "x" or "y", with an optional label.
function rule(plot, scale, value, tone, label) {
  const { ctx, bbox } = plot;
  const { min, max } = plot.scales[scale];
  if (!(value >= min && value <= max)) return;
  const at = plot.valToPos(value, scale, true);
  const px = uPlot.pxRatio;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour(tone);
  ctx.lineWidth = 1.25 * px;
  ctx.setLineDash([4 * px, 3 * px]);
  ctx.font = chartFont(px);
  ctx.textBaseline = "bottom";
  ctx.textAlign = scale === "x" ? "center" : "left";
  const [x, y] = scale === "x" ? [at, bbox.top] : [bbox.left, at];
  ctx.beginPath();
  ctx.moveTo(x, y);
  ctx.lineTo(...(scale === "x" ? [x, y + bbox.height] : [x + bbox.width, y]));
  ctx.stroke();
  ctx.fillText(label, scale === "x" ? x : x + 4 * px, y - 2 * px);
  ctx.restore();
}

// The θs to show: at least a third of the rarer outcome's share, so that noise looks like noise.
function shareRange(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const middle = (low + high) / 2;
  const half = Math.max(0.56 * (high - low), Math.min(middle, 1 - middle) / 6) || 0.01;
  return [Math.max(0, middle - half), Math.min(1, middle + half)];
}

const present = (values) => values.filter((value) => value != null);

// A period with few observations has a band so wide that it would flatten the rest.
function verticalRange({ history, thresholds }) {
  const periods = history.theta.flatMap((theta, i) => (theta == null ? [] : [i]));
  if (!periods.length) return [0, 1];
  const size = (i) => history.n1[i] + history.n0[i];
  const typical = periods.map(size).sort((a, b) => a - b)[periods.length >> 1];
  const ends = (i) => (size(i) < typical / 4 ? [history.theta[i]] : history.interval[i]);
  const [low, high] = shareRange(periods.flatMap(ends));
  const near = Object.values(thresholds).filter((t) => Math.abs(t - (low + high) / 2) < 2 * (high - low));
  return shareRange([...periods.flatMap(ends), ...near]);
}

const TIME_LABELS = [
  [31536e6, "{YYYY}", null, null, null, null, null, null, 1],
  [24192e5, "{MMM}", "{MMM} {YYYY}", null, null, null, null, null, 0],
  [864e5, "{D} {MMM}", "{D} {MMM} {YYYY}", null, null, null, null, null, 0],
  [6e4, "{HH}:{mm}", "{HH}:{mm}\n{D} {MMM}", null, "{HH}:{mm}\n{D} {MMM}", null, null, null, 0],
  [1e3, "{HH}:{mm}:{ss}", null, null, null, null, null, null, 1],
  [1, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
];

// Returns a function that shows a stream: a step for each period, its band, and its shifts.
function overTimeChart(holder, readout) {
  let shown = null;

  function describe(plot) {
    if (!shown) return;
    const { edges, theta, interval, n1, n0 } = shown.history;
    const at = plot.cursor.left >= 0 ? plot.posToVal(plot.cursor.left, "x") : NaN;
    const i = edges.findLastIndex((edge) => edge <= at);
    let text;
    if (!present(theta).length) text = "no observations in this time";
    else if (theta[i] != null) {
      const counts = `${whole(n1[i])} of ${whole(n1[i] + n0[i])}`;
      text = `${timeline.exact(edges[i])} · θ ${share(theta[i], interval[i])} (${range(interval[i])}) · ${counts}`;
    } else {
      const length = Math.max(...theta.map((_, i) => edges[i + 1] - edges[i]));
      text = `${timeline.every(length)}, with ${percent(shown.confidence)} intervals${allowance(...shown.history.interval_dispersion)}`;
    }
    write(readout, text);
  }

  function mark(plot) {
    if (!shown) return;
    for (const [side, level] of Object.entries(shown.thresholds)) rule(plot, "y", level, "bad", `${side} ${level}`);
    for (const { at, direction } of shown.history.shifts) rule(plot, "x", at, direction, ARROWS[direction]);
  }

  const edge = { width: 0, points: { show: false } };
  const widest = (plot, labels) => (1.2 + 0.52 * Math.max(1, ...(labels ?? []).map((l) => l.length))) * remPx();
  const plot = plotIn(holder, {
    ms: 1,
    padding: [1.4 * remPx(), 2 * remPx(), 0, 0],
    tzDate: (ms) => (timeline.utc ? uPlot.tzDate(new Date(ms), "UTC") : new Date(ms)),
    scales: { x: { time: !timeline.byRow }, y: { range: () => (shown ? verticalRange(shown) : [0, 1]) } },
    axes: [
      axis({
        size: 2.9 * remPx(),
        space: 6 * remPx(),
        values: timeline.byRow ? (plot, splits) => splits.map(whole) : TIME_LABELS,
      }),
      shareAxis({ size: widest, space: 2.2 * remPx() }),
    ],
    series: [{}, edge, edge, { ...edge, stroke: () => colour("accent"), width: 2 }],
    bands: [{ series: [1, 2], fill: () => colour("band") }],
    hooks: { draw: [mark], setCursor: [describe] },
  });

  return (stream) => {
    shown = stream;
    const { edges, theta, interval } = stream.history;
    const steps = (valueOf) => theta.flatMap((known, i) => Array(2).fill(known == null ? null : valueOf(i)));
    const places = theta.flatMap((_, i) => [edges[i], edges[i + 1]]);
    plot.setData([places, steps((i) => interval[i][1]), steps((i) => interval[i][0]), steps((i) => theta[i])]);
    describe(plot);
  };
}

// Returns a function that shows a likelihood curve, filled over the interval, with its maximum.
function likelihoodChart(holder, readout) {
  let shown = null;

  function describe(plot) {
    const i = plot.cursor.idx;
    if (!shown) write(readout, "");
    else if (i == null) write(readout, shown.interval_dispersion > 1 ? "flattened for dependence" : `${percent(shown.confidence)} interval shaded`);
    else write(readout, `θ ${share(shown.theta[i], shown.interval)} is ${precise(shown.relative[i])} times as likely`);
  }

  const labelWidth = (plot, axis, low, high) => (1.8 + 0.52 * (decimalsWithin([low, high]) || 1)) * remPx();
  const curve = { points: { show: false } };
  const plot = plotIn(holder, {
    padding: [1.4 * remPx(), 2.2 * remPx(), 0, 2.2 * remPx()],
    scales: { x: { time: false }, y: { range: [0, 1.04] } },
    axes: [shareAxis({ size: 1.8 * remPx(), space: labelWidth }), { show: false }],
    series: [
      {},
      { ...curve, width: 0, fill: () => colour("band") },
      { ...curve, width: 2, stroke: () => colour("accent") },
    ],
    hooks: {
      draw: [(plot) => shown && rule(plot, "x", shown.mle, "text", `MLE ${share(shown.mle, shown.interval)}`)],
      setCursor: [describe],
    },
  });

  return (likelihood) => {
    shown = likelihood;
    const { theta, relative, interval } = likelihood ?? { theta: [], relative: [] };
    const inside = relative.map((y, i) => (theta[i] >= interval[0] && theta[i] <= interval[1] ? y : null));
    plot.setData([theta, inside, relative]);
    describe(plot);
  };
}

function sparkline() {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}

// Scaled so that chance fills half the height at most, and a real change stands out.
function drawSparkline(svg, { theta: thetas, chance }, tone) {
  const margin = (chance[1] - chance[0]) / 2;
  const low = Math.min(chance[0] - margin, ...present(thetas));
  const high = Math.max(chance[1] + margin, ...present(thetas));
  const strokes = thetas.map((theta, i) => {
    if (theta == null) return "";
    const point = `${(100 * (i + 0.5)) / thetas.length},${100 - (100 * (theta - low)) / (high - low)}`;
    return thetas[i - 1] == null ? `M${point}h1` : `L${point}`;
  });
  svg.setAttribute("class", `spark ${tone}`);
  svg.firstChild.setAttribute("d", strokes.join(""));
}
