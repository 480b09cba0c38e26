// A click can put another button under the pointer: Ask for Stop, or the next row's Remove. The second half of a
// double click is not meant for that one.

/** @type {Element | null} */
let first = null;

document.addEventListener(
  "click",
  (event) => {
    const control = event.target instanceof Element ? event.target.closest("button, summary, a") : null;
    // Those of the keyboard and of scripts have a count of 0.
    if (event.detail === 1) first = control;
    if (event.detail < 2 || !control || control === first) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

// A held Enter would likewise press each button that the focus moves to.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target instanceof HTMLButtonElement) event.preventDefault();
});
