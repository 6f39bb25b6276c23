// What is shown, as CSV that a spreadsheet reads as text and numbers.
"use strict";

function csvCell(value) {
  if (typeof value !== "string") return `${value ?? ""}`;
  // A spreadsheet would run these as formulas, even in quotes.
  const inert = /^(\s*[=+\-@]|[\t\r\n])/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

// Each row is a list of [column, value]. A row may lack some columns.
function saveCsv(fileName, rows) {
  const columns = [...new Set(rows.flatMap((row) => row.map(([column]) => column)))];
  const cells = rows.map((row) => new Map(row)).map((row) => columns.map((column) => row.get(column)));
  const lines = [columns, ...cells].map((line) => `${line.map(csvCell).join()}\r\n`);
  // Without the byte order mark, Excel does not read UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

function figureCells({ n1, n0, theta, interval, prevalence }) {
  const ends = (pair) => (theta == null ? [] : pair);
  const [low, high] = ends(interval);
  const cells = Object.entries({ n1, n0, theta, low, high });
  if (!prevalence) return cells;
  const [prevalence_low, prevalence_high] = ends(prevalence.interval);
  return [...cells, ...Object.entries({ prevalence: prevalence.value, prevalence_low, prevalence_high })];
}

// `rowsOf` may take a while, and may fail.
function offerDownload(button, fileName, rowsOf) {
  button.onclick = async () => {
    button.disabled = true;
    try {
      saveCsv(fileName, await rowsOf());
      write(button, "CSV");
    } catch {
      write(button, "CSV failed; try again");
    }
    button.disabled = false;
  };
}
