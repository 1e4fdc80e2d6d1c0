// Draws the figures, and sorts, pages and saves the tables. The service's pages call `drawFigures` on what they load.
"use strict";

const PLOT_OPTIONS = { displayModeBar: false, showTips: false };
const undrawn = new Set();

function draw(plot) {
  if (!undrawn.delete(plot)) return;
  const { data, layout } = JSON.parse(plot.closest("figure").querySelector("script").textContent);
  Plotly.newPlot(plot, data, { ...layout, width: plot.clientWidth }, PLOT_OPTIONS);
  widths.observe(plot);
}

function fit(plot) {
  if (plot.layout && plot.clientWidth && plot.layout.width !== plot.clientWidth) {
    Plotly.relayout(plot, { width: plot.clientWidth });
  }
}

const widths = new ResizeObserver((entries) => entries.forEach((entry) => fit(entry.target)));

// One at a time, the nearest to the reader first, so that the page answers meanwhile.
async function drawFigures(root) {
  const distance = (plot) => Math.abs(plot.getBoundingClientRect().top);
  const plots = [...root.querySelectorAll(".plot:empty")].sort((a, b) => distance(a) - distance(b));
  plots.forEach((plot) => undrawn.add(plot));
  for (const plot of plots) {
    await new Promise((resolve) => setTimeout(resolve));
    if (plot.isConnected) draw(plot);
    else undrawn.delete(plot);
  }
}

function forgetFigures(root) {
  for (const plot of root.querySelectorAll(".js-plotly-plot")) {
    widths.unobserve(plot);
    Plotly.purge(plot);
  }
}

function fitToPaper() {
  [...undrawn].forEach(draw);
  document.querySelectorAll(".plot").forEach(fit);
}

function rowsOf(table) {
  table.allRows ??= [...table.tBodies[0].rows, ...table.querySelector("template").content.querySelectorAll("tr")];
  return table.allRows;
}

function showPage(table, page) {
  const rows = rowsOf(table), size = Number(table.dataset.page);
  table.page = Math.max(0, Math.min(page, Math.ceil(rows.length / size) - 1));
  const first = table.page * size, shown = rows.slice(first, first + size);
  table.tBodies[0].replaceChildren(...shown);
  table.dispatchEvent(new Event("paged", { bubbles: true }));
  const place = table.closest("figure").querySelector(".pager span");
  if (place) place.textContent = `${first + 1} to ${first + shown.length} of ${rows.length}`;
}

function sortBy(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const texts = new Map(rowsOf(table).map((row) => [row, row.cells[heading.cellIndex].textContent]));
  rowsOf(table).sort((first, second) => {
    const a = texts.get(first), b = texts.get(second);
    if (!a || !b) return !a - !b; // empty cells go last either way
    return sign * (isNaN(a - b) ? a.localeCompare(b) : a - b);
  });
  showPage(table, 0);
}

function csvOf(table) {
  const field = ({ textContent: text }) => {
    const isFormula = /^[=+\-@\t\r]/.test(text) && isNaN(Number(text));
    return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
  };
  return [table.tHead.rows[0], ...rowsOf(table)].map((row) => [...row.cells].map(field).join(",") + "\n").join("");
}

async function svgOf(plot) {
  draw(plot);
  return Plotly.toImage(plot, { format: "svg", imageDataOnly: true, width: plot.clientWidth, height: plot.clientHeight });
}

async function save(figure, format) {
  const text = format === "SVG" ? await svgOf(figure.querySelector(".plot")) : csvOf(figure.querySelector("table"));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = `${figure.dataset.name}.${format.toLowerCase()}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

document.addEventListener("click", ({ target }) => {
  const figure = target.closest("figure"), table = figure?.querySelector("table");
  if (target.matches("[data-save]")) save(figure, target.dataset.save);
  if (target.matches("[data-sort]")) sortBy(table, target.parentElement);
  if (target.matches("[data-turn]")) showPage(table, (table.page ?? 0) + Number(target.dataset.turn));
});
matchMedia("print").addEventListener("change", fitToPaper);
if (window.Plotly) drawFigures(document);
