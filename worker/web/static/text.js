// Numbers and times as people read them. Users' text enters the page only as text nodes.
"use strict";

const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Leaves unchanged text alone, so that it can be selected while the page updates.
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Three figures of the rarer outcome: 0.500, 0.000102, 0.99987.
function decimalsFor(theta) {
  const rarer = Math.min(theta, 1 - theta);
  return rarer > 0 ? Math.min(12, 2 - Math.floor(Math.log10(rarer))) : 0;
}

// Enough places to tell an interval's ends apart.
const decimalsWithin = ([low, high]) => Math.min(12, Math.ceil(-Math.log10(high - low)));

// With its interval, so that rounding never puts it outside.
function share(theta, interval = [0, 1]) {
  if (theta == null) return "–";
  return theta.toFixed(decimalsFor(theta) && Math.max(decimalsFor(theta), decimalsWithin(interval)));
}

// What is said of intervals that are wider than the textbook's.
const allowance = (...dispersions) => (Math.max(...dispersions) > 1 ? ", allowing for dependence" : "");

function range(interval) {
  const [low, high] = interval;
  const decimals = Math.max(decimalsFor((low + high) / 2), decimalsWithin(interval));
  return `${low.toFixed(decimals)} – ${high.toFixed(decimals)}`;
}

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
const whole = numberFormat({ maximumFractionDigits: 0 });
const hundredths = numberFormat({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const precise = (number) => hundredths(number || 0).replace("-", "−");
const percent = numberFormat({ style: "percent", maximumSignificantDigits: 6 });
const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const count = (n) => (n < 1e5 ? whole(n) : compact(n));

function duration(ms) {
  const units = [["y", 31536e6], ["d", 864e5], ["h", 36e5], ["min", 6e4]];
  const [unit, size] = units.find(([, size]) => ms >= 2 * size) ?? ["s", 1e3];
  return `${Math.max(0, Math.floor(ms / size))} ${unit}`;
}

// The length of a chart's period, exactly: "100 ms", "90 s", "7 d".
function periodLength(ms) {
  const units = [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3], ["ms", 1]];
  const [unit, size] = units.find(([, size]) => ms % size === 0);
  return `${whole(ms / size)} ${unit}`;
}

// How places in a stream are told: by the viewer's clock, in UTC, or by row number.
const timeline = {
  byRow: false,
  utc: false,
  // The worker's clock, since the viewer's may be wrong. A report has no now.
  nowMs: null,

  exact(at) {
    if (this.byRow) return `row ${whole(at)}`;
    const local = this.utc ? at : at - new Date(at).getTimezoneOffset() * 6e4;
    return new Date(local).toISOString().slice(0, -5).replace("T", " ").replace(" 00:00:00", "");
  },

  every(length) {
    if (!this.byRow) return `every ${periodLength(length)}`;
    return length === 1 ? "every row" : `every ${whole(length)} rows`;
  },

  brief(at) {
    if (this.byRow) return `row ${count(at)}`;
    return this.nowMs == null ? this.exact(at).slice(0, 10) : `${duration(this.nowMs - at)} ago`;
  },
};

const placeOf = (result) => result.row ?? Date.parse(result.time);
const ARROWS = { up: "▲", down: "▼" };
