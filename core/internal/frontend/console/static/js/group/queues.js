// The table of where a group stands on each queue of a topic.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { number, recent, some } from "../format.js";
import { kindOf, openDecision } from "../ui/decision.js";
import { attempt, badge, card } from "../ui/parts.js";
import { table } from "../ui/table.js";

export function queuesCard(onChange) {
  const failure = h("div.stack");
  const open = (id) => attempt(failure, async () => openDecision([await get(path`/decisions/${id}`)], onChange));
  const why = (d) => d && h("button.quiet", { "data-key": d.id, title: d.reason, onclick: () => open(d.id) }, badge(kindOf(d)));
  const lanes = (q) => q.lanes && h("p.soft.small", some(Object.entries(q.lanes).map(([lane, offset]) =>
    `${lane} at ${number(offset)}${q.dormant_lanes?.includes(lane) ? " (dormant)" : ""}`), 6));
  const queues = table([
    { title: "Queue", value: (q) => q.queue, cell: (q) => h("b", q.queue) },
    {
      title: "Why",
      cell: (q) => [h("div.row", why(q.origin), why(q.decision),
        q.waiting ? badge("waiting") : !q.started && badge("not started"), q.fenced && badge("fenced"), q.dormant && badge("dormant")), lanes(q)],
    },
    { title: "Oldest", value: (q) => q.min, optional: true },
    { title: "Position", value: (q) => q.committed },
    { title: "Pulled", value: (q) => q.pulled, optional: true },
    { title: "End", value: (q) => q.max, optional: true },
    { title: "Lag", value: (q) => q.lag },
    { title: "Last moved", numeric: true, optional: true, cell: (q) => h("span.soft", q.moved_at ? recent(q.moved_at) : "–") },
  ], { size: 16, none: "No queues." });
  return { node: card("Queues", queues.node, failure), show: queues.show };
}
