// The chart of a stream's likelihood.
"use strict";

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
  const plot = plotIn(holder, { width: 330, height: 150 }, {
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
