// Shows what a reset or an undo would do, and does it once that is confirmed.
import { path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, number } from "../format.js";
import { unreached } from "./brokers.js";
import { attempt, figures, notice } from "./parts.js";
import { table } from "./table.js";

const moves = (plan) => table([
  plan.moves.some((m) => m.broker) && { title: "Broker", cell: (m) => m.broker },
  new Set(plan.moves.map((m) => m.topic)).size > 1 && { title: "Topic", cell: (m) => m.topic },
  { title: "Queue", cell: (m) => [m.queue, m.note && h("p.soft.small", m.note)] },
  { title: "From", numeric: true, cell: (m) => number(m.from) },
  { title: "To", numeric: true, cell: (m) => h("b", number(m.to)) },
].filter(Boolean), { size: 8, none: "No queue would move." }).show(plan.moves);

// planner returns {node, preview, undo, clear}. It tells onPreview of the plan
// that awaits confirmation, or of none, and calls onChange once a group has moved.
export function planner({ onChange, onPreview = () => {} }) {
  const node = h("div.stack", { tabindex: -1, "aria-live": "polite" });
  let latest; // the answer to any other preview is out of date

  function clear() {
    latest = undefined;
    fill(node);
    onPreview();
  }

  // The focus goes to the result and not to its button, so a second Enter confirms nothing.
  function show(...children) {
    fill(node, h("div.stack.tight.plan", children));
    node.focus();
  }

  function preview(verb, route, request) {
    clear();
    const mine = (latest = {});
    return attempt(node, async () => {
      const plan = await post(route, request);
      if (mine !== latest) return;
      onPreview(plan);
      show(h("h3", `Preview of the ${verb}`), h("p", "To ", plan.target),
        figures([["Would replay", number(plan.replayed)], ["Would skip", number(plan.skipped)]]),
        notes(plan),
        plan.moves.length > 0 && h("div.row",
          h("button.primary", { onclick: () => execute(verb, route, request) }, `Apply ${verb}`),
          h("button", { onclick: clear }, "Cancel")),
        moves(plan));
    });
  }

  function execute(verb, route, request) {
    clear();
    show(h("p.soft", "Applying…"));
    return attempt(node, async () => {
      const plan = await post(route, { ...request, execute: true });
      const result = plan.operation
        ? [h("b", `The ${verb} is done.`), h("p", `${count(plan.replayed, "message")} to replay, ${number(plan.skipped)} skipped.`)]
        : "Nothing had to move.";
      show(notice("good", result), notes(plan),
        plan.operation && h("div.row", h("button", { onclick: () => undo(plan.operation) }, "Undo…")));
      onChange();
    });
  }

  const undo = (id) => preview("undo", path`/decisions/${id}/undo`, {});
  return { node, preview, undo, clear };
}

const notes = (plan) => [...unreached(plan.unreached), ...(plan.notes ?? []).map((note) => notice("warning", note))];
