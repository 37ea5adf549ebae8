// Keeps an open page honest: it refreshes, ages count up, and green goes when the verdict ends or the page
// loses touch with the server. Pages work without this.
import { ago, stopwatch } from "./clock.js";
import { morph } from "./morph.js";
import { showInZone } from "./zone.js";

const POLL_SECONDS = 10, RETRY_SECONDS = 3, ANSWER_SECONDS = 10;
// Longer than a refresh can take, so this is reached only when the browser has not let the page run.
const TRUSTED_SECONDS = 25;
const STATE_IN_TITLE = /^(Healthy|Reported|Needs review|Open|Acknowledged|Resolved): /;

// Set on a page whose content cannot be fetched again or never changes. Only its header and banners refresh.
const frameUrl = document.body.dataset.frameUrl;
let title = document.title, refreshedAt = 0, triedAt = 0, isRefreshing = false;
let failure = null; // names one of the reasons in connection.html
// A result that was current when it was opened moves on to newer ones that say the same.
const followsNewer = document.querySelector("#investigation[data-expires-in]") !== null;

class RefreshFailed extends Error {}

function lapse(element, reason) {
  element.classList.add("lapsed");
  element.removeAttribute("data-expires-in");
  title = title.replace(/^Healthy:/, "Needs review:");
  element.closest("[data-listing]")?.querySelector("[data-tally]").classList.add("lapsed");
  if (reason) element.querySelector("[data-lapse-reason]").textContent = reason;
}

function showAges(page, elapsed) {
  for (const element of page.querySelectorAll("[data-age]")) {
    const text = ago(Number(element.dataset.age) + elapsed);
    if (element.textContent !== text) element.textContent = text;
  }
}

function tick() {
  const elapsed = stopwatch();
  for (const element of document.querySelectorAll("[data-expires-in]")) {
    if (elapsed >= Number(element.dataset.expiresIn)) lapse(element);
  }
  showAges(document, elapsed);
  const reason = failure ?? (elapsed - refreshedAt > TRUSTED_SECONDS ? "paused" : null);
  for (const name of ["stale", "lapsed"]) document.body.classList.toggle(name, reason !== null);
  for (const element of document.querySelectorAll("[data-reason]")) element.hidden = element.dataset.reason !== reason;
  const shown = reason ? `Not up to date: ${title.replace(STATE_IN_TITLE, "")}` : title;
  if (document.title !== shown) document.title = shown;
}

async function get(url) {
  const headers = followsNewer ? { "Rescue-Follow": "1" } : {};
  const response = await fetch(url, { headers, redirect: "manual", signal: AbortSignal.timeout(ANSWER_SECONDS * 1000) });
  // Our pages do not redirect a script, so a redirect is a proxy asking for its own sign-in.
  if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) throw new RefreshFailed("signed-out");
  if (!response.ok) throw new RefreshFailed("error");
  return response;
}

async function refresh(asked) {
  const page = new DOMParser().parseFromString(await (await get(frameUrl ?? location.href)).text(), "text/html");
  if (!page.getElementById("refreshed")) throw new RefreshFailed("error"); // someone else's page
  const unsaved = frameUrl && document.querySelector("#investigation[data-expires-in]");
  const ended = page.getElementById("lapse-reason");
  if (unsaved && ended) lapse(unsaved, ended.textContent);
  // Its times count from this request, and the stopwatch counts from when the page was opened.
  for (const element of page.querySelectorAll("[data-age]")) element.dataset.age -= asked;
  for (const element of page.querySelectorAll("[data-expires-in]")) element.dataset.expiresIn -= -asked;
  for (const each of [page, document]) showAges(each, stopwatch());
  showInZone(page.body);
  // A new row must not change what the reader has ticked, even where it moves a tick into a fold.
  const ticks = () => [...document.querySelectorAll("input[type=checkbox][name=id]")];
  const ticked = ticks().filter((box) => box.checked).map((box) => box.value);
  const shownId = () => document.getElementById("investigation")?.dataset.id, before = shownId();
  for (const id of ["top", "refreshed", "own-health", ...(frameUrl ? [] : ["main"])]) {
    morph(document.getElementById(id), page.getElementById(id));
  }
  if (ticked.length) for (const box of ticks()) box.checked = ticked.includes(box.value);
  if (shownId() !== before) history.replaceState(null, "", location.href.replace(before, shownId()));
  if (!frameUrl) title = page.title;
  document.dispatchEvent(new Event("refreshed"));
}

async function poll() {
  tick();
  if (isRefreshing) return;
  isRefreshing = true;
  const asked = (triedAt = stopwatch());
  try {
    await refresh(asked);
    [refreshedAt, failure] = [asked, null];
  } catch (error) {
    // Some browsers cancel a page's requests once one of its forms is on its way.
    if (!document.body.hasAttribute("aria-busy")) failure = error instanceof RefreshFailed ? error.message : "unreachable";
  }
  isRefreshing = false;
  tick();
}

function pollIfDue() {
  const wishes = [...document.querySelectorAll("[data-refresh]")].map((part) => Number(part.dataset.refresh));
  const every = failure ? RETRY_SECONDS : Math.min(POLL_SECONDS, ...wishes);
  if (stopwatch() - triedAt >= every - 0.5) poll();
}

// A narrow screen shows only part of the lineage, so start at the step that matters.
for (const frame of document.querySelectorAll(".lineage-scroll")) {
  const box = [".box-here", ".box-first-broken", ".box.broken", ".box.unknown"].map((each) => frame.querySelector(each)).find(Boolean);
  if (!box) continue;
  const [outer, inner] = [frame, box].map((each) => each.getBoundingClientRect());
  frame.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

// Hidden tabs refresh too, because their titles are on show.
if (document.getElementById("refreshed")) {
  for (const name of ["visibilitychange", "resume"]) document.addEventListener(name, poll);
  addEventListener("online", poll);
  document.addEventListener("freeze", () => {
    failure ??= "paused";
    tick();
  });
  setInterval(tick, 250);
  setInterval(pollIfDue, 1000);
  tick();
}
