// The card of how far each broadcasting member has pulled.
import { h } from "../dom.js";
import { number, some } from "../format.js";
import { badge, card, topicLink } from "../ui/parts.js";
import { table } from "../ui/table.js";

const offsets = ({ queues, pulled }) => some(Array.from({ length: queues }, (_, queue) => number(pulled[queue])), 8);

// onChoice, if there is one, is told of the topic that the reset card should be about.
export function broadcastCard(onChoice) {
  const rows = table([
    { title: "Member", value: (r) => r.id, cell: (r) => [h("code", r.id), h("p.soft.small", [r.address, r.broker].filter(Boolean).join(" · "))] },
    { title: "Topic", value: (r) => r.topic, cell: (r) => [topicLink(r.topic), " ", onChoice && h("button.inline", { "data-key": `reset ${r.address} ${r.topic}`, onclick: () => onChoice(r.topic) }, "Reset…")] },
    { title: "Pulled to", cell: (r) => [offsets(r), r.moving && [" ", badge("reset pending", "pending")]] },
    { title: "Behind", value: (r) => r.behind },
  ], { size: 8 });
  const node = card("Broadcast",
    h("p.soft.small", "Each member keeps its own offsets. This is how far it has pulled each queue. Behind is counted before the filter."), rows.node);
  node.hidden = true;
  return {
    node,
    // parts are the group's on each broker.
    show(parts) {
      const all = parts.flatMap(({ broker, clients }) => clients.flatMap(({ client, address, progress = [] }) =>
        progress.map((p) => ({ ...p, id: client.id, address, broker }))));
      rows.show(all.toSorted((a, b) => b.behind - a.behind));
      node.hidden = all.length === 0;
    },
  };
}
