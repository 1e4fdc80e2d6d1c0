// Keeps `#live` fresh, loads the slow parts of a page (`data-load`), and uploads datasets.
"use strict";

const LIVE_MS = 2000;
const PARTS_MS = 10000;
const shown = new WeakMap();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let plotly;

function loadPlotly() {
  const script = Object.assign(document.createElement("script"), { src: "/static/plotly.js" });
  return new Promise((resolve) => (document.head.appendChild(script).onload = resolve));
}

function linkTrials(root) {
  const address = root.closest("[data-trials]")?.dataset.trials;
  for (const cell of address ? root.querySelectorAll("#trials td:first-child") : []) {
    const number = cell.textContent;
    cell.replaceChildren(Object.assign(document.createElement("a"), { href: address + number, textContent: number }));
  }
}

async function enliven(root) {
  linkTrials(root);
  if (!root.querySelector(".plot")) return;
  await (plotly ??= loadPlotly());
  await drawFigures(root);
}

function replace(part, html) {
  if (shown.get(part) === html) return;
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  shown.set(part, html);
  forgetFigures(part);
  part.innerHTML = html;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  enliven(part);
}

// The page at the address, or null while the service is away. Signed out, or with the job gone, the page loads again.
async function ask(address) {
  const answer = await fetch(address).catch(() => null);
  const isAway = !answer || answer.status >= 500;
  document.getElementById("offline").hidden = !isAway;
  if (isAway) return null;
  if (answer.ok && !answer.redirected) return answer.text().catch(() => null);
  location.reload();
  return new Promise(() => {});
}

async function followLive(live) {
  for (;;) {
    await pause(LIVE_MS);
    const html = !document.hidden && (await ask(location.href));
    const fresh = html && new DOMParser().parseFromString(html, "text/html").querySelector("main");
    if (!fresh) continue;
    const next = fresh.querySelector("#live");
    if (!next) return location.reload();
    replace(live, next.innerHTML);
    Object.assign(live.dataset, next.dataset);
  }
}

// Loads a part again when the job has moved on, but not while its reader is using it, unless the job's state changed.
async function followPart(part) {
  const version = () => document.getElementById("live")?.dataset.version ?? "";
  const state = (text) => text?.split(" ")[0];
  for (let loaded, due = 0; ; await pause(500)) {
    const now = version(), isInUse = part.contains(document.activeElement);
    if (now === loaded || (state(now) === state(loaded) && (Date.now() < due || isInUse))) continue;
    const html = await ask(part.dataset.load);
    if (html === null) {
      await pause(LIVE_MS);
      continue;
    }
    replace(part, html);
    [loaded, due] = [now, Date.now() + PARTS_MS];
  }
}

function upload(form) {
  const input = form.elements.archive, button = form.querySelector("button");
  const bar = form.querySelector("progress"), status = form.querySelector("[role=status]");
  const refuse = (errors) => {
    const line = (text) => Object.assign(document.createElement("p"), { className: "error", textContent: text });
    document.getElementById("archive-note").replaceChildren(...errors.map(line));
    [input.ariaInvalid, button.disabled, bar.hidden, status.textContent] = ["true", false, true, ""];
    input.focus();
  };
  const [file] = input.files;
  if (!file) return refuse(["Choose a zip or tar archive."]);
  const request = new XMLHttpRequest(); // fetch cannot report an upload's progress
  request.open("POST", `/datasets?name=${encodeURIComponent(file.name.slice(0, 200))}`);
  request.responseType = "json";
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.upload.onload = () => {
    bar.removeAttribute("value");
    status.textContent = "Checking…";
  };
  request.onloadend = ({ target: { response } }) => {
    if (response?.location) location.assign(response.location);
    else refuse(response?.errors ?? ["The upload broke off. Check the archive's size, reload this page, and try again."]);
  };
  [input.ariaInvalid, button.disabled, bar.hidden, status.textContent] = [null, true, false, "Uploading…"];
  request.send(file);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "upload" || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
  if (form.id === "upload") upload(form);
});
document.addEventListener("paged", (event) => linkTrials(event.target));
document.querySelector("[aria-invalid], [type=password]")?.focus();
document.querySelectorAll("#live").forEach(followLive);
document.querySelectorAll("[data-load]").forEach(followPart);
enliven(document.body);
