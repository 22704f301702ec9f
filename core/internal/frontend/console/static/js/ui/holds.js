// The card of the messages that are past retention, and kept because a group has not read them.
import { h } from "../dom.js";
import { bytes, count, moment } from "../format.js";
import { pager } from "./pager.js";
import { badge, card, groupLink, topicLink } from "./parts.js";

// With named, it is about many groups, and names each.
export function holdsCard({ named = false } = {}) {
  const entry = (d) => h("li.stack.item",
    h("div.row.spread",
      h("p", named && [groupLink(d.group, d.topic), " on "], topicLink(d.topic), d.broker && ` at ${d.broker}`, d.dormant && [" ", badge("dormant")]),
      h("b", `${count(d.messages, "message")}, ${bytes(d.bytes)}`)),
    h("p.small", d.until ? `Oldest kept until ${moment(d.until)}` : "Kept until the policy answers"),
    h("p.soft.small", `${d.policy}: ${d.error ?? d.reason}`));
  const list = pager(5, (page) => h("ul.entries", page.map(entry)));
  const node = card("Held past retention",
    h("p.soft.small", `These are kept because ${named ? "a" : "the"} group has not read them. A limit on size or a filling disk takes them sooner.`), list.node);
  node.hidden = true;
  return {
    node,
    // parts are what each broker has.
    show(parts) {
      const all = parts.flatMap((part) => (part.holds ?? []).map((hold) => ({ ...hold, broker: parts.length > 1 && part.broker })));
      list.show(all.toSorted((a, b) => b.bytes - a.bytes));
      node.hidden = all.length === 0;
    },
  };
}
