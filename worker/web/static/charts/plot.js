// What the charts share. They draw what they are given, and estimate nothing.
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


// A canvas is printed as it was last drawn, so each plot is drawn again just before: in its size on
// paper, and in light colours.
let printing = false;
for (const [event, starts] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => document.documentElement.classList.toggle("printing", (printing = starts)));
}

function plotIn(holder, paperSize, options) {
  const size = () => (printing ? paperSize : { width: holder.clientWidth, height: holder.clientHeight });
  const cursor = { y: false, points: { show: false }, drag: { x: false, y: false }, ...options.cursor };
  const data = options.series.map(() => []);
  const plot = new uPlot({ ...size(), legend: { show: false }, ...options, cursor }, data, holder);
  const redraw = () => plot.batch(() => plot.setSize(size()));
  new ResizeObserver(redraw).observe(holder);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  for (const event of ["beforeprint", "afterprint"]) addEventListener(event, redraw);
  // A finger has no hover: the readout follows it, and stays where it was lifted.
  for (const event of ["pointerdown", "pointermove"]) {
    plot.over.addEventListener(event, ({ pointerType, offsetX, offsetY }) => {
      if (pointerType !== "mouse") plot.setCursor({ left: offsetX, top: offsetY });
    });
  }
  return plot;
}

// A dashed line across the plot, at a value of the scale "x" or "y", and its label.
function rule(plot, scale, value, tone, label, { labelOnly = false } = {}) {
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
  if (!labelOnly) ctx.stroke();
  ctx.fillText(label, scale === "x" ? x : x + 4 * px, y - 2 * px);
  ctx.restore();
}
