// Says how old the page's data is, and greys the page while it cannot be renewed.
import { fill, h } from "../dom.js";
import { recent, sentence } from "../format.js";

const updated = document.querySelector("#updated");
const trouble = document.querySelector("#trouble");

// showFreshness takes when the data was asked for, if there is any, and what keeps it from being renewed, if anything.
export function showFreshness(time, problem) {
  const stale = Boolean(time && problem);
  const warning = stale ? `${sentence(problem)} What you see is from ${recent(time)}.` : "";
  document.body.classList.toggle("stale", stale);
  fill(updated, time && [stale ? "Stale since " : "Updated ", h("time", { datetime: time.toISOString() }, recent(time))]);
  if (trouble.textContent !== warning) fill(trouble, warning); // a screen reader reads out each change
}
