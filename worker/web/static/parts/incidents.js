// The incidents, which lead the page: open ones first.
"use strict";

const INCIDENTS_A_PAGE = 20;
const MEMBERS_SHOWN = 6;

const isOpen = ({ state }) => state === "open" || state === "updated";

// The causes that are listed. With --by, one may be labels that streams share, and no stream itself.
let causes = [];

function makeIncident() {
  const what = element("p", "what", element("button", "name"), element("span"));
  const when = element("p", "when", element("span"), element("span", "quiet"));
  return element("li", "", element("span"), what, when, element("p", "members quiet"));
}

function fillIncident(item, incident) {
  const [icon, what, when, members] = item.children;
  const { id, cause, direction, historic, state, words } = incident;
  const open = isOpen(incident);
  item.className = id === chosen.incident ? "chosen" : "";
  icon.className = open ? direction : "quiet";
  write(icon, ARROWS[direction]);
  what.firstChild.onclick = () => chooseStream(cause.stream, { incident: id });
  write(what.firstChild, cause.stream);
  write(what.lastChild, words.startsWith(cause.stream) ? words.slice(cause.stream.length) : `: ${words}`);
  when.firstChild.className = `pill ${open ? "bad" : state === "resolved" ? "good" : "quiet"}`;
  write(when.firstChild, (open ? "open" : state) + (historic && timeline.nowMs != null ? ", from old data" : ""));
  const onset = timeline.exact(onsetOf(incident));
  write(when.lastChild, open ? `since ${onset}` : `${onset} to ${timeline.exact(placeOf(incident))}`);

  const others = incident.streams.filter((stream) => stream !== cause.stream);
  members.hidden = !others.length;
  const shown = others.slice(0, item.expanded ? undefined : MEMBERS_SHOWN);
  const links = shown.map((stream) => [stream, () => chooseStream(stream)]);
  const expand = () => fillIncident(Object.assign(item, { expanded: true }), incident);
  // A record names only its strongest streams.
  const more = others.length - shown.length + incident.stream_count - incident.streams.length;
  if (more > 0) links.push([`and ${whole(more)} more`, item.expanded ? () => bringIntoView($("alert-card")) : expand]);
  fillList(members, links, () => element("button", "name"), (button, [label, onclick]) => {
    button.onclick = onclick;
    write(button, label);
  }, ([label]) => label);
}

// `listed` is "open" or "all". `unknown` says why no incidents does not mean that there are none.
function showIncidents({ incidents, offset, total, open, matched }, listed, unknown = "") {
  causes = incidents.map(({ cause }) => cause.stream);
  fillList($("incidents"), incidents, makeIncident, fillIncident, ({ id }) => id);
  $("incident-card").classList.toggle("alarmed", open > 0);
  const known = total || timeline.nowMs != null ? "No open incidents" : "No incidents";
  const none = unknown ? `Incidents: ${unknown.toLowerCase()}` : known;
  write($("incident-title"), open ? counted(open, "open incident") : none);
  const linked = !chosen.incident || unknown || offset || incidents.some(({ id }) => id === chosen.incident);
  write($("incident-note"), linked ? "" : "The incident of this link is not among those kept");
  $("ended").hidden = total === open;
  $("ended").onclick = () => choose({ incidents: listed === "all" ? "open" : "all", incident_offset: "0" });
  write($("ended"), `${listed === "all" ? "Hide" : "Show"} ${whole(total - open)} ended`);
  const shown = incidents.length < matched ? incidents.length : 0;
  showPager($("incident-card"), "incident_offset", { offset, shown, matched, size: INCIDENTS_A_PAGE });
}
