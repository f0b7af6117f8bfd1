// The form is sent without leaving the page, which would lose the chosen file.
const importForm = document.getElementById("import");
const importPreview = document.getElementById("preview");
let latestRequest = null;

function showBusy(busy) {
  importPreview.ariaBusy = String(busy);
  importForm.querySelector("button[name=preview]").classList.toggle("btn-loading", busy);
}

async function sendImport(previewOnly) {
  const body = new FormData(importForm);
  if (previewOnly) body.set("preview", "");
  const request = (latestRequest = fetch(location.href, { method: "POST", body }));
  const buttons = importForm.querySelectorAll("button");
  if (!previewOnly) for (const button of buttons) button.disabled = true;
  showBusy(true);
  const response = await request.catch(() => null);
  if (response?.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  for (const button of buttons) button.disabled = false;
  if (request !== latestRequest) return;
  const focused = document.activeElement.id;
  const fresh = page.getElementById("preview")?.childNodes ?? [importForm.dataset.failed];
  importPreview.replaceChildren(...fresh);
  showBusy(false);
  document.getElementById(focused)?.focus();
  followCheck(document.getElementById("check"));
}

// A large file is checked by a job. Show its progress until it ends, or another preview replaces it.
async function followCheck(check) {
  if (!check?.dataset.check) return;
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const response = await fetch(check.dataset.check).catch(() => null);
  const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  if (!check.isConnected) return;
  if (response?.status === 404) return check.remove();
  const fresh = page.getElementById("check") ?? check;
  fresh.removeAttribute("data-live");
  check.replaceWith(fresh);
  followCheck(fresh);
}

importForm.addEventListener("submit", (event) => {
  event.preventDefault();
  sendImport(event.submitter.name === "preview");
});

importForm.addEventListener("change", ({ target }) => {
  // Reset the options when another file is chosen.
  if (target.type === "file") importPreview.replaceChildren();
  if (importForm.elements.file.files.length) sendImport(true);
});
