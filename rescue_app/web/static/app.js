// Keeps an open page honest: ages count up, and green goes when the verdict ends. Pages work without this.
"use strict";

const POLL_SECONDS = 10;
const stopwatch = startStopwatch();
const polledAt = new Map();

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
  const response = await fetch(url, { signal: AbortSignal.timeout(POLL_SECONDS * 1000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

// Swaps in a part of the page as the server now draws it.
async function refresh(part) {
  const asked = stopwatch();
  const page = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
  const fresh = page.getElementById(part.id);
  if (!fresh || isBusy(part)) return;
  // Its times count from this request, and the stopwatch counts from when the page was opened.
  for (const element of page.querySelectorAll("[data-age]")) element.dataset.age -= asked;
  for (const element of page.querySelectorAll("[data-expires-in]")) element.dataset.expiresIn -= -asked;
  const focused = document.activeElement.id;
  part.replaceWith(fresh);
  const banner = document.getElementById("own-health"), news = page.getElementById("own-health");
  if (banner.textContent !== news.textContent) banner.replaceWith(news);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function isBusy(part) {
  return document.body.hasAttribute("aria-busy") || part.matches(":has(input:focus, select:focus)");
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

// With a time of zero, everything is due.
async function poll(time) {
  tick();
  if (document.hidden) return;
  const jobs = [...document.querySelectorAll("[data-refresh]")].map((part) => [part, refresh, part.dataset.refresh]);
  const article = document.querySelector("#investigation[data-expires-in]");
  if (article) jobs.push([article, confirmInvestigation, POLL_SECONDS]);
  for (const [part, job, every] of jobs) {
    if (isBusy(part) || (time && time - (polledAt.get(part.id) ?? 0) < every - 0.5)) continue;
    polledAt.set(part.id, Infinity);
    // With the server out of reach, what is shown still ends on time.
    await job(part).catch(() => {});
    polledAt.set(part.id, stopwatch());
  }
  tick();
}

document.addEventListener("visibilitychange", () => poll(0));
setInterval(tick, 250);
setInterval(() => poll(stopwatch()), 1000);
tick();
