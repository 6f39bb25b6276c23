// The chart of θ over time: a step for each period, its interval, what is usual, and the shifts.
"use strict";

// The θs to show: at least a third of the rarer outcome's share, so that noise looks like noise.
function shareRange(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const middle = (low + high) / 2;
  const half = Math.max(0.56 * (high - low), Math.min(middle, 1 - middle) / 6) || 0.01;
  return [Math.max(0, middle - half), Math.min(1, middle + half)];
}


// A period with few observations has a band so wide that it would flatten the rest.
function verticalRange({ periods, thresholds }) {
  const known = periods.filter(({ value }) => value != null);
  if (!known.length) return [0, 1];
  const size = ({ n1, n0 }) => n1 + n0;
  const typical = known.map(size).sort((a, b) => a - b)[known.length >> 1];
  const ends = known.flatMap((each) => (size(each) < typical / 4 ? [each.value] : present([...each.band, ...each.usual])));
  const [low, high] = shareRange(ends);
  const near = Object.values(thresholds).filter((t) => Math.abs(t - (low + high) / 2) < 2 * (high - low));
  return shareRange([...ends, ...near]);
}

const TIME_LABELS = [
  [31536e6, "{YYYY}", null, null, null, null, null, null, 1],
  [24192e5, "{MMM}", "{MMM} {YYYY}", null, null, null, null, null, 0],
  [864e5, "{D} {MMM}", "{D} {MMM} {YYYY}", null, null, null, null, null, 0],
  [6e4, "{HH}:{mm}", "{HH}:{mm}\n{D} {MMM}", null, "{HH}:{mm}\n{D} {MMM}", null, null, null, 0],
  [1e3, "{HH}:{mm}:{ss}", null, null, null, null, null, null, 1],
  [1, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
];


const LEAST_DRAG_PX = 8;
// More lines than this would hide θ, so the shifts then have only their arrows.
const MOST_RULED_SHIFTS = 8;

// Returns a function that shows a view: `periods` between `from` and `to`, each with its `value`,
// the `band` around that and the `usual` range; `thresholds`; `shifts`; the `quantity`'s name; and
// a `caption`. `onPoint` gets the place that is pointed at, and `onZoom` a range that is dragged over.
function overTimeChart(holder, readout, { onPoint, onZoom }) {
  let shown = null;

  function describe(plot) {
    if (!shown) return;
    const at = plot.cursor.left >= 0 ? plot.posToVal(plot.cursor.left, "x") : null;
    const period = at != null && shown.periods.find(({ start, end }) => start <= at && at < end);
    onPoint(at);
    if (period?.value == null) return write(readout, shown.caption);
    const { start, value, band, usual, n1, n0 } = period;
    const parts = [timeline.exact(start), `${shown.quantity} ${share(value, band)} (${range(band)})`, `${whole(n1)} of ${whole(n1 + n0)}`];
    if (usual[0] != null) parts.push(`usually ${range(usual)}`);
    write(readout, parts.join(" · "));
  }

  function mark(plot) {
    if (!shown) return;
    for (const [side, level] of Object.entries(shown.thresholds)) rule(plot, "y", level, "bad", `${side} ${level}`);
    const shifts = shown.shifts.filter(({ at }) => at >= shown.from && at <= shown.to);
    const labelOnly = shifts.length > MOST_RULED_SHIFTS;
    for (const { at, direction } of shifts) rule(plot, "x", at, direction, ARROWS[direction], { labelOnly });
  }

  function zoomToSelection(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ width: 0, height: 0 }, false);
    if (width >= LEAST_DRAG_PX) onZoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  }

  const edge = { width: 0, points: { show: false } };
  const usualEdge = { ...edge, width: 1, stroke: () => colour("usual-edge") };
  const widest = (plot, labels) => (1.2 + 0.52 * Math.max(1, ...(labels ?? []).map((l) => l.length))) * remPx();
  const plot = plotIn(holder, { width: 680, height: 230 }, {
    ms: 1,
    padding: [1.4 * remPx(), 2 * remPx(), 0, 0],
    cursor: { drag: { x: true, y: false, setScale: false } },
    tzDate: (ms) => uPlot.tzDate(timeline.wall(ms), "UTC"),
    scales: {
      x: { time: !timeline.byRow, range: () => (shown?.to > shown?.from ? [shown.from, shown.to] : [null, null]) },
      y: { range: () => (shown ? verticalRange(shown) : [0, 1]) },
    },
    axes: [
      axis({
        size: 2.9 * remPx(),
        space: 6 * remPx(),
        values: timeline.byRow ? (plot, splits) => splits.map((row) => (row % 1 ? "" : whole(row))) : TIME_LABELS,
      }),
      shareAxis({ size: widest, space: 1.8 * remPx() }),
    ],
    series: [{}, usualEdge, usualEdge, edge, edge, { ...edge, stroke: () => colour("accent"), width: 2 }],
    bands: [
      { series: [1, 2], fill: () => colour("usual") },
      { series: [3, 4], fill: () => colour("band") },
    ],
    hooks: { draw: [mark], setCursor: [describe], setSelect: [zoomToSelection] },
  });

  return (view) => {
    shown = view;
    const { periods, from, to } = view;
    const steps = (valueOf) => periods.flatMap((period) => Array(2).fill(period.value == null ? null : valueOf(period)));
    plot.setData([
      periods.flatMap(({ start, end }) => [Math.max(start, from), Math.min(end, to)]),
      ...[1, 0].map((end) => steps(({ usual }) => usual[end])),
      ...[1, 0].map((end) => steps(({ band }) => band[end])),
      steps(({ value }) => value),
    ]);
    describe(plot);
  };
}
