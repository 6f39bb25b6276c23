// The table of streams and the list of alerts. Their rows are reused, so an update never eats a click.
"use strict";

const PAGE_SIZE = 25;
const FRESH_SHIFT_MS = 15 * 6e4;

// What the viewer has chosen. It lives in the address, so that a view can be bookmarked.
const DEFAULTS = { name: "all", window: "", q: "", sort: "shift", order: "desc", offset: "0" };
const chosen = { ...DEFAULTS };

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in DEFAULTS) chosen[key] = given.get(key) ?? DEFAULTS[key];
  $("search").value = chosen.q;
}

function choose(changes) {
  Object.assign(chosen, changes);
  const unusual = Object.entries(chosen).filter(([key, value]) => value !== DEFAULTS[key]);
  history.replaceState(null, "", `#${new URLSearchParams(unusual)}`);
  dispatchEvent(new Event("chosen"));
}

function chooseStream(name) {
  choose({ name });
  $("name").scrollIntoView({ block: "nearest" });
}

// Calls `onChange` now, and whenever the viewer chooses something.
function followChoices(onChange) {
  addEventListener("chosen", onChange);
  addEventListener("hashchange", () => (readAddress(), onChange()));
  $("search").oninput = () => choose({ q: $("search").value, offset: "0" });
  $("show-all").onclick = () => chooseStream("all");
  $("previous").onclick = () => choose({ offset: `${Math.max(0, chosen.offset - PAGE_SIZE)}` });
  $("next").onclick = () => choose({ offset: `${+chosen.offset + PAGE_SIZE}` });
  for (const button of document.querySelectorAll("[data-sort]")) {
    button.onclick = () => {
      const { sort } = button.dataset;
      const ascending = sort === chosen.sort ? chosen.order === "desc" : sort === "name";
      choose({ sort, order: ascending ? "asc" : "desc", offset: "0" });
    };
  }
  readAddress();
  onChange();
}

function fillList(list, items, make, fill) {
  while (list.children.length > items.length) list.lastChild.remove();
  items.forEach((item, i) => fill(list.children[i] ?? list.appendChild(make()), item));
}

// The counts that "current θ" means: a window's, or all of them where none is chosen.
// A stream's shard may lack the window, as in a deploy that adds it.
const currentOf = (stream, window) => (window ? (stream.windows[window] ?? {}) : stream);

function shiftTone({ last_shift: shift }) {
  if (!shift) return "";
  const old = timeline.nowMs != null && timeline.nowMs - placeOf(shift) > FRESH_SHIFT_MS;
  return old ? "" : shift.direction;
}

function makeRow() {
  return element(
    "tr",
    "",
    element("td", "", element("button", "name"), element("small", "firing")),
    element("td", "", sparkline()),
    element("td", "number", element("b"), element("small")),
    element("td", "number"),
    element("td"),
  );
}

function fillRow(row, stream, window) {
  const [name, trend, theta, size, shifted] = row.children;
  const current = currentOf(stream, window);
  const shift = stream.last_shift;
  row.onclick = () => chooseStream(stream.stream);
  row.className = stream.stream === chosen.name ? "chosen" : "";
  name.title = stream.stream;
  write(name.firstChild, stream.stream);
  write(name.lastChild, stream.firing.map((side) => `${side} its threshold`).join());
  drawSparkline(trend.firstChild, stream.trend, shiftTone(stream));
  write(theta.firstChild, share(current.theta, current.interval));
  write(theta.lastChild, current.theta == null ? "no data" : range(current.interval));
  write(size, current.n1 == null ? "–" : count(current.n1 + current.n0));
  shifted.className = `number ${shiftTone(stream) || "quiet"}`;
  write(shifted, shift ? `${ARROWS[shift.direction]} ${timeline.brief(placeOf(shift))}` : stream.learning ? "learning" : "–");
}

function showStreams({ streams, window, offset, matched, complete = true, note = "" }) {
  fillList($("rows"), streams, makeRow, (row, stream) => fillRow(row, stream, window));
  const last = offset + streams.length;
  const none = complete ? "No streams found" : "Not known yet";
  const shown = streams.length ? `${whole(offset + 1)}–${whole(last)} of ${whole(matched)}` : none;
  write($("range"), shown + note);
  $("previous").hidden = $("next").hidden = offset === 0 && last >= matched;
  $("previous").disabled = offset === 0;
  $("next").disabled = last >= matched;
  for (const { dataset, parentNode } of document.querySelectorAll("[data-sort]")) {
    if (dataset.sort === chosen.sort) parentNode.setAttribute("aria-sort", `${chosen.order}ending`);
    else parentNode.removeAttribute("aria-sort");
  }
}

const ALERT_ICONS = { ...ARROWS, firing: "●", resolved: "✓" };

function makeAlert() {
  const parts = ["", "name", "quiet", "what quiet"].map((className) => element("span", className));
  return element("li", "", element("button", "", ...parts));
}

function fillAlert({ firstChild: button }, alert) {
  const [icon, name, when, what] = button.children;
  const tone = alert.direction ?? alert.state;
  const onsetAt = alert.onset_row ?? Date.parse(alert.onset);
  const onset = alert.type === "shift" ? `, since ${timeline.exact(onsetAt)}` : "";
  button.onclick = () => chooseStream(alert.stream);
  button.title = timeline.exact(placeOf(alert));
  icon.className = tone;
  write(icon, ALERT_ICONS[tone]);
  write(name, alert.stream);
  write(when, timeline.nowMs == null ? button.title : timeline.brief(placeOf(alert)));
  write(what, alert.words + onset);
}

function showAlerts({ alerts, total, learning, complete = true }) {
  fillList($("alerts"), alerts, makeAlert, fillAlert);
  const words = [];
  if (total) words.push(total > alerts.length ? `the newest ${alerts.length}` : whole(total) + (learning ? " so far" : ""));
  else if (!complete) words.push("not known yet");
  if (learning) words.push(`${whole(learning)} ${learning === 1 ? "stream is" : "streams are"} still learning`);
  write($("alert-count"), words.join(" · ") || "none");
}
