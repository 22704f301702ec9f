// Small pieces that every page uses.
import { path, query } from "../api.js";
import { inScope } from "../caller.js";
import { fill, h } from "../dom.js";

export const badge = (text, tone = text) => h("span.badge", { "data-tone": tone }, text);
export const notice = (tone, ...children) => h("div.notice.stack", { "data-tone": tone }, children);
export const alarm = (...children) => h("div", { role: "alert" }, notice("critical", children));
export const empty = (text) => h("p.empty", text);

export const heading = (title, detail, ...badges) =>
  h("div.stack.heading", h("div.row", h("h1", title), badges), detail && h("p.soft", detail));

// card's head is a title, or a title and the controls beside it.
export function card(head, ...children) {
  const [title, ...controls] = [head].flat();
  return h("section.card.stack", { "aria-label": title }, h("header.row.spread", h("h2", title), controls), children);
}

// These take [name, value] rows, and leave out those with no value.
const given = (rows) => rows.filter(([, value]) => value != null && value !== false && value !== "");
export const pairs = (rows) => h("dl.pairs", given(rows).map(([name, value]) => [h("dt", name), h("dd", value)]));
export const figures = (rows, selector = "dl.figures") =>
  h(selector, given(rows).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

export const field = (label, control, selector = "label.field") => h(selector, h("span", label), control);
export const options = (entries) => entries.map(([value, label]) => h("option", { value }, label));
export const input = (name, attributes) => h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });
export const queueInput = (placeholder) =>
  input("queue", { placeholder, inputmode: "numeric", pattern: "\\s*\\d{1,9}\\s*", title: `A queue's number, or nothing for ${placeholder}` });

// form calls submit with its fields by name, trimmed.
export const form = (selector, submit, ...children) => h(selector, {
  onsubmit(event) {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])));
  },
}, children);

// unbroken keeps a short name on one line. A long one may break anywhere, but is not squeezed to a few letters.
export const unbroken = (name) => h(name.length > 20 ? "span.long" : "span.whole", name);

export const link = (href, text) => h("a", { href: `#${href}`, "data-key": href }, text);
export const groupLink = (name, topic) => link(path`/groups/${name}` + query({ topic }), unbroken(name));
export const topicLink = (name) => (inScope(name) ? link(path`/topics/${name}`, unbroken(name)) : unbroken(name));
export const messagesLink = (text, parameters) => (!parameters.topic || inScope(parameters.topic) ? link(`/messages${query(parameters)}`, text) : text);

// attempt runs work, and shows its failure in a node.
export async function attempt(node, work) {
  try {
    await work();
  } catch (error) {
    fill(node, alarm(error.message));
  }
}
