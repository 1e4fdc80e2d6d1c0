// Keeps `#live` fresh, loads the slow parts of a page (`data-load`), and uploads files (`data-upload`).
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
  const isAway = !answer || answer.status >= 500 || answer.status === 429;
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

function upload(box, onDone) {
  const input = box.querySelector("[type=file]"), note = document.getElementById(`${input.id}-note`);
  const bar = box.querySelector("progress"), status = box.querySelector("[role=status]");
  const line = (text) => Object.assign(document.createElement("p"), { className: "error", textContent: text });
  const show = (activity, errors = []) => {
    for (const button of input.form.querySelectorAll("button")) button.disabled = Boolean(activity);
    [input.ariaInvalid, bar.hidden, status.textContent] = [errors.length ? "true" : null, !activity, activity];
    note.replaceChildren(...errors.map(line));
    if (errors.length) input.focus();
  };
  const [file] = input.files;
  if (!file) return show("", ["Choose a file."]);
  const request = new XMLHttpRequest(); // fetch cannot report an upload's progress
  request.open("POST", `${box.dataset.upload}?name=${encodeURIComponent(file.name.slice(0, 200))}`);
  request.responseType = "json";
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.upload.onload = () => {
    bar.removeAttribute("value");
    status.textContent = "Checking…";
  };
  request.onloadend = ({ target: { response } }) => {
    if (!response) return show("", ["The upload broke off. Check the file's size, reload this page, and try again."]);
    show("", response.errors);
    if (!response.errors) onDone(response, file);
  };
  show("Uploading…");
  request.send(file);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.upload || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
  if (form.dataset.upload) upload(form, (answer) => location.assign(answer.location));
});
document.getElementById("weights")?.addEventListener("change", ({ target }) => {
  if (!target.files.length) return;
  upload(target.closest("[data-upload]"), ({ id }, file) => {
    Object.assign(target.form.elements.model, { value: id, ariaInvalid: null });
    Object.assign(document.querySelector("#model-note p"), { className: "hint", textContent: file.name });
  });
});
document.addEventListener("paged", (event) => linkTrials(event.target));
document.querySelector("[aria-invalid], [type=password]")?.focus();
document.querySelectorAll("#live").forEach(followLive);
document.querySelectorAll("[data-load]").forEach(followPart);
enliven(document.body);
