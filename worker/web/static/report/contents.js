// Reads the data inside a report. See report_data.py for their form.
"use strict";

const report = JSON.parse($("report").textContent);

// The lines of a block, which is gzipped and in Base64.
async function unpack(block) {
  const text = atob(block);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(unzipped).text()).split("\n").slice(0, -1);
}

// A stream's line is parsed only when it is shown.
async function readContents() {
  const [[index], alerts, incidents, ...summaries] = await Promise.all([report.index, report.alerts, report.incidents, ...report.summaries].map(unpack));
  const lines = summaries.flat();
  return {
    ...JSON.parse(index),
    alerts: alerts.map((line) => JSON.parse(line)),
    incidents: incidents.map((line) => JSON.parse(line)),
    summaryAt: (place) => JSON.parse(lines[place]),
  };
}

// A stream's charts and answers, as /api/stream has them.
async function detailAt(place) {
  const lines = await unpack(report.details[Math.floor(place / report.details_a_block)]);
  const detail = JSON.parse(lines[place % report.details_a_block]);
  const { n1, n0 } = detail.history;
  Object.assign(detail.history, { edges: report.edges, theta: n1.map((ones, i) => (ones + n0[i] ? ones / (ones + n0[i]) : null)) });
  if (!detail.likelihood) return detail;
  const { span: [low, high], mle, interval, relative } = detail.likelihood;
  const steps = relative.length - 4;
  const thetas = [...Array.from({ length: steps + 1 }, (_, i) => low + ((high - low) * i) / steps), mle, ...interval];
  const points = thetas.map((theta, i) => [theta, relative[i]]).sort(([a], [b]) => a - b);
  Object.assign(detail.likelihood, { theta: points.map(([theta]) => theta), relative: points.map(([, y]) => y) });
  return detail;
}

// As name_key in stream_order.py, which made the keys that this is compared with.
function searchKey(text) {
  const bare = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  return [...bare].map((letter) => report.plain_letters[letter] ?? letter).join("");
}
