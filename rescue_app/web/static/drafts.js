// Keeps what is typed in a form marked data-remember through a reload, for as long as the tab is open.
"use strict";

const NOT_KEPT = ["once", "who"];
const draftKey = (path) => `draft ${path}`;
const remembered = () => document.querySelector("form[data-remember]");

function keepDraft(path, fields, message) {
  sessionStorage.setItem(draftKey(path), JSON.stringify({ fields, message }));
}

function keptFields(form) {
  return Object.fromEntries([...new FormData(form)].filter(([name]) => !NOT_KEPT.includes(name)));
}

// The hidden fields come back too, since they say which draft the edits were made to.
function restoreDraft(form) {
  const { fields = {}, message } = JSON.parse(sessionStorage.getItem(draftKey(form.getAttribute("action")))) ?? {};
  for (const [name, value] of Object.entries(fields)) if (form.elements[name]) form.elements[name].value = value;
  if (message) showRefusal(form, message);
}

document.addEventListener("input", ({ target: { form } }) => {
  if (form && form === remembered()) keepDraft(form.getAttribute("action"), keptFields(form));
});

if (remembered()) {
  const form = remembered(), forget = () => sessionStorage.removeItem(draftKey(form.getAttribute("action")));
  form.addEventListener("accepted", forget);
  form.addEventListener("refused", ({ detail }) => {
    if (!detail?.redraft) return;
    const { location: next, fields } = detail.redraft;
    forget();
    keepDraft(next, { ...keptFields(form), ...fields }, detail.error);
    location.replace(next);
  });
  restoreDraft(form);
}
