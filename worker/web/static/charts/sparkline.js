// A stream's trend, in a line of the table.
"use strict";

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
