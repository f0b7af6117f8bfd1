// A time in the transcript plays from there.
for (const button of document.querySelectorAll("[data-seek]")) {
  button.addEventListener("click", () => {
    const player = document.getElementById("player");
    player.currentTime = Number(button.dataset.seek);
    player.play();
  });
}

// The form is sent without leaving the page, to show progress and to keep the chosen file.
const upload = document.getElementById("upload");

upload?.addEventListener("submit", (event) => {
  event.preventDefault();
  const bar = upload.querySelector("progress");
  const button = upload.querySelector("button");
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
  request.onloadend = () => {
    if (request.status === 200 && request.responseURL !== upload.action) {
      return location.assign(request.responseURL);
    }
    const errors = request.response?.getElementById("upload-errors")?.textContent.trim();
    document.getElementById("upload-errors").textContent = errors || upload.dataset.failed;
    [bar.hidden, button.disabled] = [true, false];
  };
  request.open("POST", upload.action);
  request.responseType = "document";
  request.send(new FormData(upload));
  [bar.value, bar.hidden, button.disabled] = [0, false, true];
});

for (const name of ["dragover", "dragleave", "drop"]) {
  upload?.addEventListener(name, (event) => {
    event.preventDefault();
    upload.querySelector(".drop-zone").classList.toggle("is-over", name === "dragover");
    if (name !== "drop" || !event.dataTransfer.files.length) return;
    const isOne = event.dataTransfer.files.length === 1;
    if (isOne) upload.elements.file.files = event.dataTransfer.files;
    document.getElementById("upload-errors").textContent = isOne ? "" : upload.dataset.several;
  });
}
