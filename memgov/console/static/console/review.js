// Keyboard shortcuts for the review queue. A decision applies to the ticked rows, or else the current one.
"use strict";
{
  const rows = all(".listing tbody tr");
  let place = -1;
  // Set from a submission until the next page shows. Meanwhile the rows here are out of date.
  let isLeaving = false;

  function moveTo(wanted) {
    place = Math.max(0, Math.min(rows.length - 1, wanted));
    rows[place]?.querySelector("input, a").focus();
  }

  document.addEventListener("focusin", ({ target }) => {
    if (rows.includes(target.closest("tr"))) place = rows.indexOf(target.closest("tr"));
    rows.forEach((row, index) => row.classList.toggle("current", index === place));
  });

  function press(button) {
    if (!button) return;
    if (button.matches("[data-needs-ticks]") && button.disabled) {
      rows[place]?.querySelector("input").click();
    }
    button.click();
  }

  function take(name) {
    const value = sessionStorage.getItem(name);
    sessionStorage.removeItem(name);
    return value;
  }

  document.addEventListener("submit", ({ target, submitter, defaultPrevented }) => {
    if (defaultPrevented || target.method !== "post") return;
    isLeaving = true;
    if (place < 0) return;
    // The decided rows leave the list, so those below them move up.
    const removesRows = target.matches("#bulk") && submitter.value !== "assign";
    const gone = removesRows ? rows.slice(0, place).filter((row) => row.querySelector(":checked")) : [];
    sessionStorage.setItem("review-place", place - gone.length);
  });

  const moves = {
    j: () => moveTo(place + 1),
    k: () => moveTo(place - 1),
    x: () => rows[place]?.querySelector("input")?.click(),
    o: () => {
      if (place >= 0) sessionStorage.setItem("review-place", place);
      rows[place]?.querySelector("a").click();
    },
  };

  document.addEventListener("keydown", (event) => {
    const { key, repeat } = event;
    if (isTyping(event) || !/^[a-z]$/.test(key)) return;
    if (isLeaving) {
      const undos = Number(sessionStorage.getItem("review-undos"));
      if (key === "u" && !repeat) sessionStorage.setItem("review-undos", undos + 1);
    } else if (key in moves) moves[key]();
    // A key that is held down must not decide on one row after another.
    else if (!repeat) press(document.querySelector(`[aria-keyshortcuts="${key}"]`));
  });

  addEventListener("pageshow", () => {
    isLeaving = false;
    // Focus the row that takes the place of the decided one.
    const remembered = take("review-place");
    if (remembered !== null) moveTo(Number(remembered));
    // Carry out the undos that were typed while the last page was leaving.
    const undos = Number(take("review-undos"));
    const undo = document.querySelector('[aria-keyshortcuts="u"]');
    if (!undos || !undo) return;
    sessionStorage.setItem("review-undos", undos - 1);
    undo.click();
  });
}
