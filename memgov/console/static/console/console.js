// Behaviour that pages request with data attributes. The content security policy forbids inline scripts.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const ticks = () => all("input[name=id][form=bulk]");

function countTicks() {
  const count = ticks().filter((box) => box.checked).length;
  const matching = document.querySelector("[data-tick-matching]");
  if (matching && count < ticks().length) matching.checked = false;
  for (const counter of all("[data-ticked]")) counter.textContent = matching?.checked ? matching.value : count;
  for (const button of all("[data-needs-ticks]")) button.disabled = !count;
  for (const box of all("[data-tick-all]")) {
    box.checked = count === ticks().length;
    box.indeterminate = count > 0 && !box.checked;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-tick-all], [data-tick-matching]")) {
    for (const box of ticks()) box.checked = target.checked;
  }
  countTicks();
});
addEventListener("pageshow", countTicks);

// data-confirm="Question?" on a submit button. With data-asks-reason, it also asks for the form's note.
let confirmed = null;
document.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (!button?.dataset.confirm || button === confirmed) return;
  event.preventDefault();
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.dataset.confirm;
  const reason = dialog.querySelector("input");
  const note = "asksReason" in button.dataset ? button.form.elements.note : null;
  reason.parentElement.hidden = !note;
  reason.value = note?.value ?? "";
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (!dialog.returnValue) return;
    if (note) note.value = reason.value;
    confirmed = button;
    button.form.requestSubmit(button);
    confirmed = null;
  };
  dialog.showModal();
});

// data-copy="id of an element" with data-done="Copied", and data-print.
document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-print]")) print();
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  if (!navigator.clipboard) return; // not offered over plain HTTP; the text is selected instead
  await navigator.clipboard.writeText(source.value ?? source.textContent);
  if (button.dataset.done) button.textContent = button.dataset.done;
});

// Poll an element with an id and data-live each second, until a response has no data-live.
async function refresh() {
  const live = document.querySelector("[data-live]");
  if (!live) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(live.id);
    if (!fresh?.hasAttribute("data-live")) return location.reload();
    if (!live.isEqualNode(fresh)) live.replaceWith(fresh);
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 500);

// data-replaces="id of an element" on a link to this page with a part that is slow to make.
for (const link of all("[data-replaces]")) {
  const id = link.dataset.replaces;
  fetch(link.href).then(async (response) => {
    const part = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
    if (part) document.getElementById(id).replaceWith(part);
  });
}

// Scroll a long sidebar to the current page, and a wide drawing to its middle.
document.querySelector("#sidebar [aria-current=page]")?.scrollIntoView({ block: "nearest" });
for (const box of all("[data-centred]")) box.scrollLeft = (box.scrollWidth - box.clientWidth) / 2;

function isTyping({ target, ctrlKey, metaKey, altKey }) {
  const inField = target.matches("textarea, select, input:not([type=checkbox])");
  return inField || ctrlKey || metaKey || altKey || Boolean(document.querySelector("dialog[open]"));
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[role=search] input:not([type=hidden])");
  if (event.key !== "/" || !search || isTyping(event)) return;
  event.preventDefault();
  search.focus();
});
