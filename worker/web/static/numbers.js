// Numbers as people read them.
"use strict";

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


const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const byReason = (counts) => Object.entries(counts).map(([reason, n]) => `${reason}: ${whole(n)}`).join(", ");
const sum = (counts) => Object.values(counts).reduce((total, n) => total + n, 0);
const present = (values) => values.filter((value) => value != null);
