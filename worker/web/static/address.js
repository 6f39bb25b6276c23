// What the viewer has chosen. It lives in the address, so that Back works and a view can be shared.
"use strict";

const DEFAULTS = {
  // The stream's panel.
  name: "all", window: "", plot: "theta", from: "", to: "", among: "10", cases: "50", data: "1,0,1",
  // The list of streams.
  q: "", grouping: "", only: "", sort: "shift", order: "desc", offset: "0",
  // The lists of alerts and incidents.
  alerts: "every", alert_offset: "0", incident: "", incidents: "", incident_offset: "0",
};
const OFFSET = /^\d{1,9}$/;
const PLACE = /^-?\d{1,15}$/;
// A part of the address that does not fit takes its default, and leaves the other parts alone.
const VALID = {
  plot: /^prevalence$/, from: PLACE, to: PLACE,
  only: /^firing$/, sort: /^(name|theta|n)$/, order: /^asc$/, offset: OFFSET,
  alerts: /^own$/, alert_offset: OFFSET, incidents: /^(open|all)$/, incident_offset: OFFSET,
};
// The inputs, by what they choose.
const TYPED = { q: "search", among: "among", cases: "cases", data: "data" };

const chosen = { ...DEFAULTS };

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in DEFAULTS) {
    const value = given.get(key);
    chosen[key] = value != null && (VALID[key]?.test(value) ?? true) ? value : DEFAULTS[key];
  }
  for (const [key, id] of Object.entries(TYPED)) $(id).value = chosen[key];
}

// With `amend` it makes no step for Back to undo.
function choose(changes, { amend = false } = {}) {
  if (Object.entries(changes).every(([key, value]) => chosen[key] === value)) return;
  Object.assign(chosen, changes);
  const unusual = Object.entries(chosen).filter(([key, value]) => value !== DEFAULTS[key]);
  // A report inside a notebook has no address of its own.
  if (location.protocol !== "about:") {
    history[amend ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(unusual)}`);
  }
  dispatchEvent(new Event("chosen"));
}

function chooseStream(name, more = {}) {
  choose({ name, ...(chosen.alerts === "own" && { alert_offset: "0" }), ...more });
  $("detail").scrollTop = 0;
  bringIntoView($("detail"));
}

// Scrolls only if the card's head cannot be seen.
function bringIntoView(card) {
  const { top } = card.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) card.scrollIntoView();
}

// Calls `onChange` now, and whenever the viewer chooses something.
function followChoices(onChange) {
  addEventListener("chosen", onChange);
  addEventListener("hashchange", () => (readAddress(), onChange()));
  for (const [key, id] of Object.entries(TYPED)) {
    // A run of keys in one input is one step.
    let typing = false;
    $(id).onblur = () => (typing = false);
    addEventListener("hashchange", () => (typing = false));
    $(id).oninput = () => {
      choose({ [key]: $(id).value, ...(key === "q" && { offset: "0" }) }, { amend: typing });
      typing = true;
    };
  }
  readAddress();
  onChange();
}
