// Shows what a move would do, and applies exactly that once it is confirmed.
import { path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, laneName, number, some } from "../format.js";
import { unreached } from "./brokers.js";
import { carryOut, outcome } from "./change.js";
import { alarm, badge, figures, notice } from "./parts.js";
import { table } from "./table.js";

export const undoing = "POST /decisions/{id}/undo";

const topicsOf = (plan) => [...new Set(plan.moves.map((m) => m.topic))];

function laneMove({ lane, from, to }) {
  if (to == null) return `${laneName(lane)} is dropped at ${number(from)}`;
  if (from == null) return `${laneName(lane)} is back at ${number(to)}`;
  return `${laneName(lane)} ${from === to ? "stays at" : `${number(from)} →`} ${number(to)}`;
}

const moves = (plan) => table([
  plan.moves.some((m) => m.broker) && { title: "Broker", cell: (m) => m.broker },
  topicsOf(plan).length > 1 && { title: "Topic", cell: (m) => m.topic },
  {
    title: "Queue",
    cell: (m) => [m.queue, m.lanes?.length > 1 && h("p.soft.small", some(m.lanes.map(laneMove), 6)), m.note && h("p.soft.small", m.note)],
  },
  { title: "From", numeric: true, cell: (m) => number(m.from) },
  { title: "To", numeric: true, cell: (m) => h("b", number(m.to)) },
], { size: 8, none: "No queue would move." }).show(plan.moves);

const lanes = (plan) => plan.lanes?.length > 1 && table([
  { title: "Lane", cell: (l) => [topicsOf(plan).length > 1 && `${l.topic}: `, laneName(l.lane), l.dormant && [" ", badge("dormant")]] },
  { title: "Replays", numeric: true, cell: (l) => number(l.replayed) },
  { title: "Skips", numeric: true, cell: (l) => number(l.skipped) },
], { size: 8 }).show(plan.lanes);

const basis = (plan) => h("p.soft.small", plan.before_filter ? "Counted before the filter, so there may be fewer." : "Counted after the filter.");

const notes = (plan) => [
  ...unreached(plan.unreached),
  ...(plan.unfinished ?? []).map((u) => notice("warning", `Broker ${u.broker} has yet to do its part, and is asked until it answers: ${u.error}`)),
  ...(plan.notes ?? []).map((note) => notice("warning", note)),
];

// planner returns {node, preview, undo, refuse, clear}. It tells onPreview of the plan
// that awaits confirmation, or of none, and calls onChange once a group has moved.
export function planner({ onChange, onPreview = () => {} }) {
  const [node, show] = outcome("div.stack.tight.plan");
  let latest; // the answer to any other preview is out of date
  let applying; // until its outcome is known, nothing takes its place

  function clear() {
    if (applying) return;
    latest = undefined;
    fill(node);
    onPreview();
  }

  function refuse(why) {
    clear();
    if (!applying) fill(node, alarm(why));
  }

  async function preview(verb, route, request) {
    if (applying) return node.focus();
    clear();
    const mine = (latest = {});
    fill(node, h("p.soft", "Working out what it would do…"));
    try {
      const plan = await post(route, request);
      if (mine === latest) offer(verb, plan);
    } catch (error) {
      if (mine === latest) refuse(error.message);
    }
  }

  function offer(verb, plan, refusal) {
    onPreview(plan);
    show(refusal && alarm(h("b", `The ${verb} was refused. This is what it would do now.`), h("p", refusal)),
      h("h3", `Preview of the ${verb}`),
      h("p", plan.moves.length > 0 ? ["On ", h("b", some(topicsOf(plan))), ", to "] : "To ", plan.target),
      figures([["Would replay", number(plan.replayed)], ["Would skip", number(plan.skipped)]]), basis(plan),
      notes(plan), lanes(plan),
      plan.preview && h("div.row",
        h("button.primary", { onclick: () => apply(verb, plan.preview) }, `Apply ${verb}`),
        h("button", { onclick: clear }, "Cancel")),
      moves(plan));
  }

  // The broker applies a preview only once, and answers a repeat as it did the first.
  async function apply(verb, id) {
    clear();
    applying = true;
    try {
      report(verb, await carryOut(`the ${verb} was made`, show, () => post(path`/previews/${id}/apply`, {})));
    } catch ({ message, cause }) {
      if (cause?.plan) offer(verb, cause.plan, message);
      else show(alarm(message));
    }
    applying = false;
    onChange();
  }

  function report(verb, plan) {
    const done = !plan.unfinished;
    const result = plan.operation || !done
      ? [h("b", `The ${verb} is ${done ? "done" : "not finished yet"}.`), h("p", `${count(plan.replayed, "message")} to replay, ${number(plan.skipped)} skipped.`), basis(plan)]
      : "No position had to move.";
    show(notice(done ? "good" : "warning", result), notes(plan),
      plan.operation && done && h("div.row", h("button", { onclick: () => undo(plan.operation) }, "Undo…")));
  }

  const undo = (id) => preview("undo", path`/decisions/${id}/undo`, {});
  return { node, preview, undo, refuse, clear };
}
