// Keeps an open page honest: ages count up, and green goes when the verdict ends. Pages work without this.
"use strict";

const POLL_MS = 10_000;
let stopwatch = startStopwatch();

// Seconds from now on. Either clock can fall behind (sleep, or being set back), so trust the further one.
function startStopwatch() {
  const wall = Date.now(), steady = performance.now();
  return () => Math.max(Date.now() - wall, performance.now() - steady) / 1000;
}

function ago(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const first = units.findIndex(([, size]) => seconds >= size);
  if (first < 0) return seconds < 5 ? "just now" : `${Math.floor(seconds)} seconds ago`;
  const parts = units.slice(first, first + 2).map(([name, size]) => {
    const amount = Math.floor(seconds / size);
    seconds -= amount * size;
    return amount && `${amount} ${name}${amount === 1 ? "" : "s"}`;
  });
  return `${parts.filter(Boolean).join(" and ")} ago`;
}

function lapse(element, reason) {
  element.classList.add("lapsed");
  element.removeAttribute("data-expires-in");
  document.title = document.title.replace(/^Healthy:/, "Needs review:");
  element.closest("#board")?.querySelector("h1").classList.add("lapsed");
  if (reason) element.querySelector("[data-lapse-reason]").textContent = reason;
}

function tick() {
  const elapsed = stopwatch();
  for (const element of document.querySelectorAll("[data-expires-in]")) {
    if (elapsed >= Number(element.dataset.expiresIn)) lapse(element);
  }
  for (const element of document.querySelectorAll("[data-age]")) {
    const text = ago(Number(element.dataset.age) + elapsed);
    if (element.textContent !== text) element.textContent = text;
  }
}

async function get(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(POLL_MS) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

async function refreshBoard(board) {
  const restarted = startStopwatch();
  const page = new DOMParser().parseFromString(await (await get("/")).text(), "text/html");
  if (document.body.hasAttribute("aria-busy")) return;
  const focused = document.activeElement.id;
  board.replaceWith(page.getElementById("board"));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  stopwatch = restarted;
}

async function confirmInvestigation(article) {
  const { pipelines } = await (await get("/api/pipelines")).json();
  const latest = pipelines.find((pipeline) => pipeline.id === article.dataset.pipeline);
  if (!latest || latest.lapse) {
    lapse(article, "Its verdict no longer stands");
  } else if (Date.parse(latest.evaluatedAt) !== Date.parse(article.dataset.evaluatedAt)) {
    lapse(article, "A newer investigation has replaced this one");
  }
}

async function poll() {
  tick();
  if (document.hidden || document.body.hasAttribute("aria-busy")) return;
  const board = document.getElementById("board");
  const article = document.querySelector("#investigation[data-expires-in]");
  try {
    if (board) await refreshBoard(board);
    if (article) await confirmInvestigation(article);
  } catch {
    // With the server out of reach, what is shown still ends on time.
  }
  tick();
}

function showProgress(event) {
  const form = event.target, panel = document.getElementById("progress");
  if (!form.dataset.progress) return;
  if (document.body.hasAttribute("aria-busy")) return event.preventDefault();
  const elapsed = startStopwatch();
  const limit = "openEnded" in form.dataset ? "" : ` of at most ${Number(panel.dataset.deadline)} s`;
  const show = () => { panel.querySelector("[data-progress-time]").textContent = `${elapsed().toFixed(0)} s${limit}`; };
  const timer = setInterval(show, 250);
  const hide = () => {
    clearInterval(timer);
    panel.hidden = true;
    document.body.removeAttribute("aria-busy");
  };
  document.body.setAttribute("aria-busy", "true");
  panel.hidden = false;
  panel.querySelector("[data-progress-title]").textContent = form.dataset.progress;
  show();
  addEventListener("pagehide", hide, { once: true });
  window.navigation?.addEventListener("navigateerror", hide, { once: true }); // the browser's Stop button
}

document.addEventListener("submit", showProgress);
document.addEventListener("visibilitychange", poll);
setInterval(tick, 250);
setInterval(poll, POLL_MS);
tick();
