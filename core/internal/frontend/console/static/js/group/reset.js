// The card that resets a group and undoes its last reset.
import { path } from "../api.js";
import { fill, h, region } from "../dom.js";
import { recent, zone } from "../format.js";
import { kindOf } from "../ui/decision.js";
import { card, field, form, input, options, queueInput } from "../ui/parts.js";
import { planner } from "../ui/plan.js";

export const resetting = "POST /groups/{group}/reset";

// The broker would take a bare number for an offset. One of 14 digits is a date and time.
function needsUnit(text) {
  if (!/^[+-]?[\d_]+$/.test(text) || /^\d{14}$/.test(text)) return undefined;
  const n = text.replace(/^[+-]/, "");
  return `"${text}" is not a time. Give it a unit, as in ${n}m or ${n}h for that long ago. To count in messages, choose "An offset" or "Back or forward".`;
}

const when = { label: `Time (${zone})`, hint: "2h, or 2026-01-31 09:00", fault: needsUnit };
const targets = {
  time: { name: "A time", ...when, request: (to) => ({ to, zone }) },
  earliest: { name: "The oldest message", request: () => ({ to: "earliest" }) },
  latest: { name: "The end", request: () => ({ to: "latest" }) },
  offset: { name: "An offset", label: "Offset", hint: "1200", pattern: "\\s*\\d{1,13}\\s*", request: (to) => ({ to }) },
  shift: { name: "Back or forward", label: "Messages, negative for back", hint: "-100", pattern: "\\s*[+\\-]?\\d{1,15}\\s*", request: (n) => ({ shift: Number(n) }) },
  past: { name: "Where it once stood", ...when, request: (time) => ({ as_of: time, zone }) },
  group: { name: "Another group's place", label: "Group", hint: "its name", request: (name) => ({ to_group: name }) },
};

export function resetCard(group, choice, { onChange, onPreview }) {
  const plan = planner({ onChange, onPreview });
  const target = h("select", { name: "target", onchange: adapt }, options(Object.entries(targets).map(([key, t]) => [key, t.name])));
  const value = input("value", { required: true });
  const valueField = field("", value);
  const queue = queueInput("all");
  const waiting = h("label.row", h("input", { type: "checkbox", name: "waiting" }), "Only queues that wait for a start");
  const subject = h("span.soft.small");
  const [last, showLast] = region((d) => d && h("div.stack.tight.plan",
    h("h3", `Last ${kindOf(d)} on `, h("span.name", d.topic), `, ${recent(d.time)}`), h("p.soft.small.clamp", d.reason),
    h("div.row", h("button", { "data-key": "undo", onclick: () => plan.undo(d.id) }, `Undo last ${kindOf(d)}…`))));
  let scope;

  function adapt() {
    const { label, hint, pattern = ".*\\S.*" } = targets[target.value];
    valueField.hidden = value.disabled = !label;
    fill(valueField.firstChild, label);
    Object.assign(value, { value: "", placeholder: hint ?? "", title: `For example: ${hint}`, pattern });
  }

  function preview(given) {
    const { fault, request } = targets[given.target];
    const why = fault?.(given.value);
    if (why) return plan.refuse(why);
    return plan.preview("reset", path`/groups/${group}/reset`, {
      topic: choice.topic, queue: given.queue ? Number(given.queue) : undefined, note: given.note,
      waiting: !waiting.hidden && Boolean(given.waiting), ...request(given.value),
    });
  }

  const fields = form("form.stack.tight", preview,
    h("div.row.fields", field("Move to", target), field("Queue", queue, "label.field.short")),
    valueField, field("Note for the record", input("note", { placeholder: "optional" })), waiting,
    h("div.row", h("button", "Preview"), h("span.soft.small", "Nothing moves until you apply it.")));
  // What is applied must be what was previewed.
  fields.addEventListener("input", plan.clear);
  adapt();

  const node = card(["Reset", subject], fields, plan.node, last);
  node.classList.add("reset");
  return {
    node,
    show(state, lastReset) {
      fields.hidden = !choice.topic;
      waiting.hidden = state !== "waiting";
      showLast(lastReset ?? null);
      const next = `${choice.topic} ${choice.queue}`;
      if (next === scope) return;
      scope = next;
      queue.value = choice.queue ?? "";
      fill(subject, choice.topic && `on ${choice.topic}`);
      plan.clear();
    },
  };
}
