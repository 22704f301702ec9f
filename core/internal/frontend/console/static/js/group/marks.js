// The buttons above the chart that mark decisions.
import { h } from "../dom.js";
import { moment } from "../format.js";
import { kindOf, openDecision } from "../ui/decision.js";
import { operationList } from "../ui/decisions.js";
import { openDialog } from "../ui/dialog.js";
import { paged } from "../ui/pager.js";

const markPx = 26;
const letterPx = 7;
// A crowd goes by the first of these kinds that it holds.
const glyphs = { repair: "F", expire: "E", deletion: "D", forget: "X", reset: "R", start: "S", mode: "P", retain: "K", admit: "A", merge: "M", correct: "C", commit: "!" };

// crowd gathers operations, given newest first, that are too close to have a mark each.
export function crowd(operations, x) {
  const crowds = [];
  for (const operation of operations.toReversed()) {
    const time = Date.parse(operation[0].time);
    const last = crowds.at(-1);
    if (last && x(time) - last.x < markPx) last.operations.unshift(operation);
    else crowds.push({ time, x: x(time), operations: [operation] });
  }
  for (const c of crowds) {
    const kinds = new Set(c.operations.map(([d]) => kindOf(d)));
    c.kind = Object.keys(glyphs).find((kind) => kinds.has(kind)) ?? c.operations[0][0].kind;
  }
  return crowds;
}

// marks draws a button for each crowd, with its kind in full where there is room.
export function marks(crowds, width, onChange) {
  return h("div", { role: "group", "aria-label": "Decisions on the chart", onkeydown: step }, crowds.map((c, i) => {
    const [[first]] = c.operations.slice(-1);
    const several = c.operations.length > 1;
    const name = several ? `${c.kind} +${c.operations.length - 1}` : c.kind;
    const named = (crowds[i + 1]?.x ?? width + 12) - c.x >= name.length * letterPx + markPx;
    const label = `${several ? `${c.operations.length} operations` : kindOf(first)} at ${moment(c.time)}`;
    const onclick = () => (several
      ? openDialog(label, paged(10, c.operations, (page) => operationList(page, { onChange })))
      : openDecision(c.operations[0], onChange));
    return h(named ? "button.mark.named" : "button.mark", {
      "data-key": `mark ${first.id}`, "data-tone": c.kind, "aria-label": label, title: several ? label : first.reason,
      style: { left: `${c.x}px` }, onclick,
    }, named ? name : several ? (c.operations.length > 99 ? "99+" : c.operations.length) : glyphs[c.kind]);
  }));
}

function step({ key, target }) {
  if (key === "ArrowLeft") target.previousElementSibling?.focus();
  if (key === "ArrowRight") target.nextElementSibling?.focus();
}
