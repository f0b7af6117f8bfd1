// Keyboard shortcuts for the review queue. A decision applies to the ticked rows, or else the current one.
"use strict";
{
  const rows = all(".listing tbody tr");
  let place = -1;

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
    if (!button.disabled) sessionStorage.setItem("review-place", place);
    button.click();
  }

  const moves = {
    j: () => moveTo(place + 1),
    k: () => moveTo(place - 1),
    x: () => rows[place]?.querySelector("input")?.click(),
    o: () => rows[place]?.querySelector("a").click(),
  };

  document.addEventListener("keydown", (event) => {
    const { key, repeat } = event;
    if (isTyping(event) || !/^[a-z]$/.test(key)) return;
    if (key in moves) moves[key]();
    // A key that is held down must not decide on one row after another.
    else if (!repeat) press(document.querySelector(`[aria-keyshortcuts="${key}"]`));
  });

  // Focus the row that takes the place of the decided one.
  const remembered = sessionStorage.getItem("review-place");
  sessionStorage.removeItem("review-place");
  if (remembered !== null) moveTo(Number(remembered));
}
