// Places in a stream as people read them: by the viewer's clock, in a report's zone, or by row.
"use strict";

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


function everyMonths(months) {
  const [number, unit] = months % 12 ? [months, "month"] : [months / 12, "year"];
  return number === 1 ? `every ${unit}` : `every ${number} ${unit}s`;
}

// Of "+01:00", "GMT-03:30" or "GMT".
function writtenOffsetMs(text) {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d\d):(\d\d)(?::(\d\d))?/.exec(text) ?? [];
  return (sign === "-" ? -1e3 : 1e3) * (3600 * hours + 60 * minutes + +seconds);
}

const timeline = {
  byRow: false,
  // The worker's clock, since the viewer's may be wrong. A report has no now.
  nowMs: null,
  // How far the clocks that are shown are ahead of UTC.
  offsetMs: (at) => -new Date(at).getTimezoneOffset() * 6e4,

  // Such as "Europe/Berlin" or "+01:00".
  useZone(zone) {
    if (/^[+-]/.test(zone)) this.offsetMs = () => writtenOffsetMs(zone);
    else {
      const { format } = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
      this.offsetMs = (at) => writtenOffsetMs(format(at));
    }
  },

  // A date whose UTC fields read as the clocks did.
  wall(at) {
    return new Date(at + this.offsetMs(at));
  },

  exact(at) {
    if (this.byRow) return `row ${whole(at)}`;
    return this.wall(at).toISOString().slice(0, -5).replace("T", " ").replace(/( 00:00)?:00$/, "");
  },

  // For programs: RFC 3339 with the zone's offset, or the row's number.
  stamp(at) {
    if (this.byRow) return at;
    const offsetMs = this.offsetMs(at);
    const written = (date) => date.toISOString().replace(".000", "");
    if (!offsetMs || offsetMs % 6e4) return written(new Date(at));
    const offset = (offsetMs < 0 ? "-" : "+") + new Date(Math.abs(offsetMs)).toISOString().slice(11, 16);
    return written(this.wall(at)).replace("Z", offset);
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
const onsetOf = (result) => result.onset_row ?? Date.parse(result.onset);
const ARROWS = { up: "▲", down: "▼" };
