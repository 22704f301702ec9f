// Every topic.
import { get } from "../api.js";
import { may } from "../caller.js";
import { h, region } from "../dom.js";
import { bytes, moment } from "../format.js";
import { limits, queueCount, topicBadges } from "../topic/facts.js";
import { openSizer, sizing } from "../topic/size.js";
import { onlyHere } from "../ui/brokers.js";
import { card, heading, topicLink } from "../ui/parts.js";
import { table } from "../ui/table.js";

export function topicsPage({ refresh }) {
  let all = [];
  const topics = table([
    { title: "Topic", value: (t) => t.name, cell: (t) => h("div.row", topicLink(t.name), topicBadges(t)) },
    { title: "Created", value: (t) => t.created_at ?? "", cell: (t) => h("span.soft", moment(t.created_at)), optional: true },
    { title: "Queues", value: (t) => t.write_queues, cell: queueCount, numeric: true },
    { title: "Messages", value: (t) => t.messages },
    { title: "Size", value: (t) => t.bytes, cell: (t) => bytes(t.bytes), numeric: true },
    { title: "Keeps", value: (t) => t.limits.retention_seconds ?? Number.MAX_SAFE_INTEGER, cell: (t) => h("span.soft", limits(t)), optional: true },
  ], { none: "There are no topics yet.", text: (t) => t.name });
  const draw = () => topics.show(all.filter((t) => internal.checked || t.kind === "user"));
  const internal = h("input", { type: "checkbox", onchange: draw });
  const [note, showNote] = region(onlyHere);
  return {
    nodes: [
      h("div.row.spread", heading("Topics", "Messages and Size count what is still kept."), may(sizing) && h("button.primary", { onclick: () => openSizer(undefined, refresh) }, "New topic…")),
      card(["All topics", h("div.row.spread", h("label.row.soft", internal, "System, retry and dead-letter topics"), topics.search)], topics.node, note)],
    async load() {
      const list = await get("/topics");
      all = list.topics;
      showNote(list.other_brokers ?? []);
      draw();
    },
  };
}
