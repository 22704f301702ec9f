// Every consumer group.
import { get } from "../api.js";
import { h, region } from "../dom.js";
import { some } from "../format.js";
import { uncounted, unreached } from "../ui/brokers.js";
import { badge, card, groupLink, heading } from "../ui/parts.js";
import { table } from "../ui/table.js";

export function groupsPage() {
  const groups = table([
    { title: "Group", value: (g) => g.name, cell: (g) => groupLink(g.name) },
    { title: "State", value: (g) => g.state, cell: (g) => badge(g.state) },
    { title: "Topics", cell: (g) => [h("p", some(g.topics)), g.dormant_topics && h("p.soft.small", `dormant: ${some(g.dormant_topics)}`)], optional: true },
    { title: "Policy", value: (g) => g.policy, cell: (g) => g.policy, optional: true },
    { title: "Members", value: (g) => g.members, optional: true },
    { title: "Lag", value: (g) => g.lag },
  ], { none: "No consumer has connected yet.", text: (g) => [g.name, g.state, g.policy, ...g.topics, ...g.dormant_topics ?? []].join(" ") });
  const [missed, showMissed] = region(([down, others]) => [unreached(down), uncounted(others)]);
  return {
    nodes: [heading("Groups", "Lag counts the kept messages that a group has not committed or acknowledged."), missed, card(["All groups", groups.search], groups.node)],
    async load() {
      const list = await get("/groups");
      groups.show(list.groups);
      showMissed([list.unreached, list.other_brokers]);
    },
  };
}
