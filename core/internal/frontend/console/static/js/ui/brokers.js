// What the other brokers of a cluster have of a group, and which of them gave no answer.
import { h } from "../dom.js";
import { number, some } from "../format.js";
import { card, notice } from "./parts.js";
import { table } from "./table.js";

export const unreached = (list) =>
  (list ?? []).map((u) => notice("warning",
    u.broker ? `Broker ${u.broker} could not be reached, and is left out: ${u.error}` : `This may not be the whole cluster: ${u.error}.`));

export const onlyHere = (others, what = "This is") =>
  others?.length > 0 && h("p.soft.small", `${what} about this broker alone. The cluster also has ${some(others, 8)}.`);

// The groups' answers name the brokers that are not Tidemark's.
export const uncounted = (others) => others?.length > 0 && notice("warning", `The cluster also has ${some(others, 8)}, whose part cannot be read and is not counted.`);

export function otherBrokersCard() {
  const queues = table([
    { title: "Broker", value: (q) => q.broker, cell: (q) => q.broker },
    { title: "Topic", value: (q) => q.topic, cell: (q) => q.topic },
    { title: "Queue", value: (q) => q.queue },
    { title: "Why", optional: true, cell: (q) => q.origin?.reason ?? "not started" },
    { title: "Position", numeric: true, cell: (q) => number(q.committed) },
    { title: "Lag", value: (q) => q.lag },
  ], { size: 16, none: "No queues." });
  const node = card("On other brokers", queues.node);
  node.hidden = true;
  return {
    node,
    show(others = []) {
      node.hidden = others.length === 0;
      queues.show(others.flatMap(({ broker, positions }) => positions.flatMap(({ topic, retry, dormant, queues }) =>
        queues.filter((q) => !dormant && (!retry || q.max > 0)).map((q) => ({ ...q, broker, topic })))));
    },
  };
}
