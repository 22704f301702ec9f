// Looks messages up. The look-up is in the address, so it can be shared.
import { get, query } from "../api.js";
import { fill, h } from "../dom.js";
import { count, recent } from "../format.js";
import { onlyHere } from "../ui/brokers.js";
import { messageEntry } from "../ui/message.js";
import { attempt, card, empty, field, form, heading, input, messagesLink, options } from "../ui/parts.js";
import { resender } from "../ui/resend.js";

const limit = 50;
const ways = new Map([
  ["newest", { name: "Newest", request: ({ topic }) => ({ topic }) }],
  ["id", { name: "Message id", label: "Id", request: ({ topic, value }) => ({ topic, id: value }) }],
  ["key", { name: "Key", label: "Key", request: ({ topic, value }) => ({ topic, key: value }) }],
  ["offset", { name: "Offset", label: "From offset", request: ({ topic, queue, value }) => ({ topic, queue, offset: value }) }],
  ["dead", { name: "Dead letters", label: "Group", request: ({ value }) => ({ topic: `%DLQ%${value}` }) }],
]);

export function messagesPage({ parameters, refresh }) {
  const asked = { ...parameters, by: ways.has(parameters.by) ? parameters.by : "newest" };
  const by = h("select", { name: "by", onchange: adapt }, options([...ways].map(([key, way]) => [key, way.name])));
  const names = h("datalist", { id: "topics" });
  const topic = field("Topic", input("topic", { value: asked.topic, list: "topics" }));
  const queue = field("Queue", input("queue", { value: asked.queue ?? 0, required: true, inputmode: "numeric" }), "label.field.short");
  const value = field("", input("value", { value: asked.value, required: true }));
  const results = h("div.stack");
  const request = ways.get(asked.by).request(asked);
  const group = request.topic?.match(/^%DLQ%(.+)/)?.[1];
  const resendAll = group && resender(group, undefined, refresh);

  function adapt() {
    const { label } = ways.get(by.value);
    for (const [node, used] of [[topic, by.value !== "dead"], [queue, by.value === "offset"], [value, label]]) {
      node.hidden = node.lastChild.disabled = !used;
    }
    topic.lastChild.required = by.value !== "id"; // an offset id names its topic
    fill(value.firstChild, label);
  }

  function submit(given) {
    const hash = `#/messages${query(given)}`;
    if (hash === location.hash) refresh();
    else location.hash = hash;
  }

  async function search() {
    const { messages, more, other_brokers: others } = await get("/messages", { ...request, limit });
    const seen = new Date();
    const action = group && ((m) => resender(group, m, refresh));
    const found = count(messages.length, "message");
    const forward = asked.by === "offset";
    fill(results, card([more ? `The ${forward ? "first" : "newest"} ${found}` : found, h("span.soft.small", `As of ${recent(seen)}`)],
      messages.length > 0 && resendAll,
      messages.length ? h("ul.entries", messages.map((m) => messageEntry({ ...m, seen }, { onChange: refresh, action }))) : empty("No message was found."),
      more && h("p", forward
        ? messagesLink("Later messages", { ...asked, value: messages.at(-1).offset + 1 })
        : "There are more. Look them up by offset."),
      onlyHere(others)));
  }

  by.value = asked.by;
  adapt();
  return {
    nodes: [heading("Messages", "Find a message, and see what became of it in each group."),
      form("form.card.row.fields", submit, field("Look up by", by), topic, queue, value, h("button.primary", "Look up"), names), results],
    async load() {
      const [{ topics }] = await Promise.all([get("/topics"), (asked.topic || asked.value) && attempt(results, search)]);
      fill(names, topics.filter((t) => t.kind === "user").map((t) => h("option", { value: t.name })));
      return false;
    },
  };
}
