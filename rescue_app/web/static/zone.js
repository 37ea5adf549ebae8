// Times in the reader's own zone. The server spells every time one way, even inside a sentence, so the
// text is rewritten where it stands. The offset is always shown, which also lets it be rewritten back.

const MOMENT = /\b(\d{4}-\d\d-\d\d) (\d\d:\d\d(?::\d\d)?) UTC(?:([+-])(\d\d?)(?::(\d\d))?)?/g;
const VERBATIM = "pre, code, textarea, option, q, .typed"; // what people wrote, or will copy
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
// Text for readers in any zone is in UTC, so the page around it must be too.
const onlyUtc = document.querySelector("[data-in-utc]") !== null;
let inUtc = onlyUtc || localStorage.getItem("zone") === "UTC";

function respelt(text, day, time, sign, hours = 0, minutes = 0) {
  const at = Date.parse(`${day}T${time}Z`) - (sign === "-" ? -1 : 1) * (hours * 60 + Number(minutes)) * 60000;
  if (Number.isNaN(at)) return text;
  const ahead = inUtc ? 0 : Math.round(-new Date(at).getTimezoneOffset()), size = Math.abs(ahead);
  const part = size % 60 ? `:${String(size % 60).padStart(2, "0")}` : "";
  const offset = ahead ? `${ahead < 0 ? "-" : "+"}${Math.floor(size / 60)}${part}` : "";
  const clock = new Date(at + ahead * 60000).toISOString();
  return `${clock.slice(0, 10)} ${clock.slice(11, 11 + time.length)} UTC${offset}`;
}

export function showInZone(root) {
  const texts = root.ownerDocument.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    const shown = node.data.replace(MOMENT, respelt);
    if (shown !== node.data && !node.parentElement.closest(VERBATIM)) node.data = shown;
  }
  for (const name of ["title", "aria-label"]) {
    for (const each of root.querySelectorAll(`[${name}*=UTC]`)) {
      each.setAttribute(name, each.getAttribute(name).replace(MOMENT, respelt));
    }
  }
}

function show() {
  const [note, button] = document.getElementById("zone").children;
  note.parentElement.hidden = ["UTC", "Etc/UTC"].includes(ownZone);
  note.textContent = `Times are in ${inUtc ? "UTC" : ownZone}.`;
  button.hidden = onlyUtc;
  button.textContent = `Show in ${inUtc ? ownZone : "UTC"}`;
  showInZone(document.body);
  // A time that is typed is meant in the zone that the page shows.
  for (const field of document.querySelectorAll("input[name=timezone]")) field.value = inUtc ? "UTC" : ownZone;
}

document.querySelector("#zone button").addEventListener("click", () => {
  inUtc = !inUtc;
  localStorage.setItem("zone", inUtc ? "UTC" : "own");
  show();
});
show();
