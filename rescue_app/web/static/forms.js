// Conveniences for forms. Pages work without them.
"use strict";

function showProgress(event) {
  const form = event.target, panel = document.getElementById("progress");
  if (form.hasAttribute("data-withdrawn")) return event.preventDefault();
  if (!form.dataset.progress) return;
  if (document.body.hasAttribute("aria-busy")) return event.preventDefault();
  const began = performance.now();
  const limit = "openEnded" in form.dataset ? "" : ` of at most ${Number(panel.dataset.deadline)} s`;
  const show = () => {
    panel.querySelector("[data-progress-time]").textContent = `${Math.round((performance.now() - began) / 1000)} s${limit}`;
  };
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
  form.addEventListener("refused", hide, { once: true });
  window.navigation?.addEventListener("navigateerror", hide, { once: true }); // the browser's Stop button
}

const SIGNED_OUT = "Your sign-in has ended. Sign in again in a new tab, then send this again.";
const NO_ANSWER = "The server did not answer, so this may not have been saved. It is safe to send it again.";
const SAVE_SECONDS = 300;
const sending = new WeakSet();

// A form that saves something stays where it is until it is accepted, so a refusal loses nothing.
async function sendInPlace(event) {
  const form = event.target;
  if (event.defaultPrevented || !form.elements.once) return;
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  form.querySelector(".form-error")?.remove();
  const request = {
    method: "POST",
    body: new URLSearchParams(new FormData(form, event.submitter)),
    headers: { Accept: "application/json", "Rescue-In-Place": "1" },
    redirect: "manual",
    signal: AbortSignal.timeout(SAVE_SECONDS * 1000),
  };
  const address = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const reply = await fetch(address, request).catch(() => null);
  if (reply?.status === 204) {
    form.dispatchEvent(new Event("accepted"));
    return leaveFor(new URL(reply.headers.get("Location"), location.href), form);
  }
  const isSignedOut = reply?.status === 401 || reply?.type === "opaqueredirect";
  const detail = await reply?.json().catch(() => null);
  showRefusal(form, isSignedOut ? SIGNED_OUT : (detail?.error ?? NO_ANSWER));
  form.dispatchEvent(new CustomEvent("refused", { detail }));
  sending.delete(form);
}

function leaveFor(next, form) {
  const onlyScrolls = next.hash && next.pathname === location.pathname && next.search === location.search;
  addEventListener("pagehide", () => sending.delete(form), { once: true });
  location.assign(next);
  if (!onlyScrolls) return;
  form.reset(); // or some browsers would fill it in again
  location.reload();
}

function showRefusal(form, message) {
  const note = Object.assign(document.createElement("p"), { className: "form-error", role: "alert", tabIndex: -1 });
  note.dataset.local = "";
  message.split(/`([^`]+)`/).forEach((textContent, place) => {
    note.append(place % 2 ? Object.assign(document.createElement("code"), { textContent }) : textContent);
  });
  form.prepend(note);
  note.focus();
}

document.addEventListener("submit", showProgress);
document.addEventListener("submit", sendInPlace);

// Not maxlength, which would cut pasted text short without a word.
document.addEventListener("input", ({ target }) => {
  const over = [...(target.value ?? "")].length - Number(target.dataset.longest);
  if (target.dataset.longest) target.setCustomValidity(over > 0 ? `This is ${over} characters too long.` : "");
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
  target.textContent = "Copied";
});

function offerCopying() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
}

document.addEventListener("refreshed", offerCopying);
offerCopying();

function fillInName() {
  for (const input of document.querySelectorAll("input[name=who]:not(:focus)")) {
    input.value ||= localStorage.getItem("who") ?? "";
  }
}

document.addEventListener("change", ({ target }) => target.name === "who" && localStorage.setItem("who", target.value));
document.addEventListener("refreshed", fillInName);
fillInName();
