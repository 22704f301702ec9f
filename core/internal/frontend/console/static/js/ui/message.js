// A message: its entry in a list, and its dialog.
import { get, path } from "../api.js";
import { noGroup } from "../caller.js";
import { fill, h } from "../dom.js";
import { bytes, count, moment, number, recent, zone } from "../format.js";
import { hexDump, legible } from "./body.js";
import { openDecision } from "./decision.js";
import { openDialog } from "./dialog.js";
import { paged } from "./pager.js";
import { attempt, badge, empty, field, form, groupLink, input, notice, pairs, topicLink } from "./parts.js";

const glimpseLength = 400;
const place = (m) => (m.parked ? "Not in a queue yet" : `Queue ${m.queue}, offset ${number(m.offset)}`);
const keys = (m) => m.keys && legible(m.keys.join(" "));

function glimpse(m) {
  if (m.withheld) return `${bytes(m.body_bytes)} that your token may not read`;
  if (m.body_encoding === "base64") return `${bytes(m.body_bytes)} that are not text`;
  return [legible(m.body.slice(0, glimpseLength)), m.body.length > glimpseLength && "…"];
}

export const messageEntry = (m, { onChange, action }) => h("li",
  h("button.entry", { "data-key": m.offset_id, onclick: () => openMessage(m, onChange, action) },
    h("span.row", h("b", place(m)), m.resent && resent(m), m.tag && h("span.chip", legible(m.tag)), m.keys && h("span.soft", keys(m)),
      h("time.soft.small", { datetime: m.stored_at }, recent(m.stored_at))),
    h("code.soft.clamp", glimpse(m))));

const resent = (m) => badge(m.topic.startsWith("%DLQ%") ? "resent" : "rechecked", "retry");

function openMessage(m, onChange, action) {
  openDialog(place(m),
    pairs([
      ["Topic", [topicLink(m.topic), m.resent && [" ", resent(m)]]], ["Tag", m.tag && legible(m.tag)], ["Keys", keys(m)],
      ["Id", h("code", m.id)], ["Offset id", h("code", m.offset_id)],
      ["Stored", `${moment(m.stored_at)} ${zone}`], ["Sent from", m.born_host], ["Retries", m.reconsumed > 0 && m.reconsumed],
    ]),
    action?.(m), body(m),
    h("h3", `What had become of it at ${recent(m.seen)}`), fates(m, onChange),
    !m.withheld && [h("h3", "Properties"), h("div.facts", pairs(Object.entries(m.properties).map((pair) => pair.map(legible))))]);
}

function body(m) {
  const title = h("h3", `Body (${bytes(m.body_bytes)})`);
  if (m.withheld) return [title, h("p.soft", "Your token may not read this message's body, keys or properties.")];
  return [title, m.body_truncated && notice("warning", "Only its beginning is shown."), m.body_encoding === "base64"
    ? [h("pre.dump", { tabindex: 0 }, hexDump(m.body)), h("details", h("summary.soft.small", "In base64"), h("pre", { tabindex: 0 }, m.body))]
    : h("pre", { tabindex: 0 }, legible(m.body))];
}

// The broker gives the fates in only so many groups. Any others are asked for by name.
function fates(m, onChange) {
  const [list, failure] = [h("div.stack.tight"), h("div.stack")];
  const explain = (id) => attempt(failure, async () => openDecision([await get(path`/decisions/${id}`)], onChange));
  const fate = (f) => h("li.stack.item", h("div.row", groupLink(f.group, m.topic), badge(f.state), f.resent && badge("resent", "retry")),
    h("p.soft", f.detail, f.decision_id && [" ", h("button.inline", { onclick: () => explain(f.decision_id) }, "Open the decision")]));
  const show = ({ fates: all, fates_omitted: omitted }, none) => fill(list,
    omitted > 0 && notice("warning", `${count(omitted, "more group")} ${omitted === 1 ? "is" : "are"} not shown. Find one by its name.`),
    all.length ? paged(10, all, (page) => h("ul.entries", page.map(fate))) : empty(none));
  const find = ({ group }) => attempt(failure, async () => {
    const { messages: [found] } = await get("/messages", { topic: m.topic, id: m.offset_id, group });
    fill(failure);
    show(found ?? { fates: [] }, found ? "No such group has subscribed to its topic." : "The message is no longer kept.");
  });
  show(m, `${noGroup()} has subscribed to its topic.`);
  return [list, m.fates_omitted > 0 && form("form.row.fields", find, field("Group, or a pattern", input("group", { placeholder: "shop-*" })), h("button", "Find")), failure];
}
