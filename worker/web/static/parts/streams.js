// The table of streams, with its groupings, filter and sorts.
"use strict";

const STREAMS_A_PAGE = 25;
const FRESH_SHIFT_MS = 15 * 6e4;

// The counts that "current θ" means: a window's, or all of them where none is chosen.
// A stream's shard may lack the window, as in a deploy that adds it.
const currentOf = (stream, window) => (window ? (stream.windows[window] ?? {}) : stream);

function shiftTone({ last_shift: shift }) {
  if (!shift) return "";
  const old = timeline.nowMs != null && timeline.nowMs - placeOf(shift) > FRESH_SHIFT_MS;
  return old ? "" : shift.direction;
}


// One grouping is listed at a time, since each holds all the observations. A search or the filter
// looks through every grouping, until one is chosen.
function groupingToList(groupings) {
  if (groupings.length < 2) return "";
  if (groupings.includes(chosen.grouping)) return chosen.grouping;
  return chosen.q.trim() || chosen.only ? "" : groupings[0];
}

function makeRow() {
  return element(
    "tr",
    "",
    element("td", "", element("h3"), element("button", "name"), element("small", "firing"), element("small", "corrected")),
    element("td", "", sparkline()),
    element("td", "number", element("b"), element("small")),
    element("td", "number"),
    element("td"),
  );
}

function fillRow(row, stream, window) {
  const [name, trend, theta, size, shifted] = row.children;
  const [heading, button, firing, corrected] = name.children;
  const current = currentOf(stream, window);
  const { prevalence } = current;
  const shift = stream.last_shift;
  row.onclick = () => chooseStream(stream.stream);
  row.className = stream.stream === chosen.name ? "chosen" : "";
  write(heading, stream.heading ?? "");
  write(button, stream.stream);
  write(firing, stream.firing.map((side) => `${side} its threshold`).join());
  write(corrected, prevalence?.value == null ? "" : `prevalence ${share(prevalence.value, prevalence.interval)} (${range(prevalence.interval)})`);
  drawSparkline(trend.firstChild, stream.trend, shiftTone(stream));
  write(theta.firstChild, share(current.theta, current.interval));
  write(theta.lastChild, current.theta == null ? "no data" : range(current.interval));
  write(size, current.n1 == null ? "–" : count(current.n1 + current.n0));
  shifted.className = `number ${shiftTone(stream) || "quiet"}`;
  write(shifted, shift ? `${ARROWS[shift.direction]} ${timeline.brief(placeOf(shift))}` : stream.learning ? "learning" : "–");
}


function showGroupings({ groupings, grouping: listed }) {
  const choices = groupings.map(({ name, matched, partial }) => [
    `${name}${partial ? ", partial" : ""} · ${count(matched)}`,
    name === listed,
    () => choose({ grouping: name === chosen.grouping ? "" : name, offset: "0" }),
  ]);
  fillChoice($("grouping-choice"), groupings.length > 1 ? choices : []);
  const partial = groupings.filter(({ name, partial }) => partial && (!listed || name === listed));
  $("partial-note").hidden = !partial.length;
  write($("partial-note"), `Partial: ${partial.map(({ name }) => name).join(", ")} began after counting did, so its totals lack the earlier records.`);
}

function showFiring(firing) {
  const button = $("only-firing");
  button.hidden = !firing && !chosen.only;
  button.setAttribute("aria-pressed", !!chosen.only);
  button.onclick = () => choose({ only: chosen.only ? "" : "firing", grouping: "", offset: "0" });
  write(button, `● ${whole(firing)} firing`);
}

// `unknown` says why an empty page does not mean that there are no streams.
function showStreams(page, unknown = "") {
  const { streams, window, offset, matched } = page;
  fillList($("rows"), streams, makeRow, (row, stream) => fillRow(row, stream, window), ({ stream }) => stream);
  showPager($("streams"), "offset", { offset, shown: streams.length, matched, size: STREAMS_A_PAGE, none: unknown || "No streams found" });
  $("save-streams").hidden = !streams.length;
  if (page.groupings) {
    showGroupings(page);
    showFiring(page.firing);
  }
  for (const button of document.querySelectorAll("[data-sort]")) {
    const { sort } = button.dataset;
    const ascending = sort === chosen.sort ? chosen.order === "desc" : sort === "name";
    button.onclick = () => choose({ sort, order: ascending ? "asc" : "desc", offset: "0" });
    if (sort === chosen.sort) button.parentNode.setAttribute("aria-sort", `${chosen.order}ending`);
    else button.parentNode.removeAttribute("aria-sort");
  }
}

function streamCells(stream, window) {
  const { grouping, firing, last_shift: shift } = stream;
  const current = currentOf(stream, window);
  return [
    ...Object.entries({ stream: stream.stream, grouping, partial: !!stream.partial, window: window ?? "all time" }),
    ...figureCells(current),
    ...Object.entries({
      log_likelihood: current.log_likelihood,
      firing: firing.join(" "),
      last_shift: shift && timeline.stamp(placeOf(shift)),
      last_shift_direction: shift?.direction,
      ...stream.revisions,
    }),
  ];
}
