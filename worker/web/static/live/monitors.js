// The links to a worker's other monitors, each with its open incidents.
"use strict";

const MONITORS_EVERY_MS = 5000;

// Null for the first. Going to another loads the page afresh, so no figure of this one lingers.
const monitor = new URLSearchParams(location.search).get("monitor");

function apiAddress(path, query = "") {
  const parameters = new URLSearchParams(query);
  if (monitor) parameters.set("monitor", monitor);
  return `api/${path}?${parameters}`;
}

let monitorNames = null;
const monitorIsUnknown = () => !!monitor && monitorNames?.includes(monitor) === false;

function fillMonitor(link, { name, open_incidents: open, problems }) {
  link.href = `?${new URLSearchParams({ monitor: name })}`;
  link.setAttribute("aria-current", name === (monitor || monitorNames[0]) ? "page" : "false");
  write(link.firstChild, name);
  link.lastChild.className = open ? "bad" : "warn";
  write(link.lastChild, open ? `● ${whole(open)} open` : problems.length ? "not ready" : "");
}

async function followMonitors() {
  try {
    if (!document.hidden || !monitorNames) {
      const { monitors } = await (await fetch("api/monitors")).json();
      monitorNames = monitors.map(({ name }) => name);
      $("monitors").hidden = monitors.length < 2 && !monitorIsUnknown();
      fillList($("monitors"), monitors, () => element("a", "", element("span", "name"), element("small")), fillMonitor);
    }
  } catch {
    // The event stream reports a lost connection.
  }
  setTimeout(followMonitors, MONITORS_EVERY_MS);
}

followMonitors();
