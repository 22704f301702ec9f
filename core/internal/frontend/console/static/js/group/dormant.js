// The card of the topics and lanes that no member of a group wants.
import { path } from "../api.js";
import { may } from "../caller.js";
import { h } from "../dom.js";
import { laneName } from "../format.js";
import { card, topicLink } from "../ui/parts.js";
import { planner } from "../ui/plan.js";
import { table } from "../ui/table.js";

export function dormantCard(group, onChange) {
  const plan = planner({ onChange });
  const forget = ({ topic, tag, sql, source }) => plan.preview("forget", path`/groups/${group}/forget`, { topic, tag, sql, source });
  const rows = table([
    { title: "Topic", value: (d) => d.topic, cell: (d) => [topicLink(d.topic), h("p.soft.small", laneName(d.lane ?? "all of it"))] },
    { title: "Behind", value: (d) => d.behind },
    may("POST /groups/{group}/forget") && { title: "Drop", numeric: true, cell: (d) => h("button", { "data-key": `forget ${d.topic} ${d.lane}`, onclick: () => forget(d) }, "Forget…") },
  ], { size: 8, none: "Nothing is dormant." });
  const node = card("Dormant",
    h("p.soft.small", "No member wants these, so they are no part of the lag. Their positions are kept. Behind is counted before the filter."),
    rows.node, plan.node);
  node.hidden = true;
  return {
    node,
    // parts are the group's on each broker.
    show(parts) {
      const same = Map.groupBy(parts.flatMap((part) => part.dormant ?? []), (d) => JSON.stringify([d.topic, d.lane]));
      rows.show([...same.values()].map((all) => ({ ...all[0], behind: all.reduce((sum, d) => sum + d.behind, 0) })));
      node.hidden = same.size === 0 && !plan.node.hasChildNodes();
    },
  };
}
