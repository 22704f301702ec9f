// The dialog of one operation: each decision's reason, result, trace id and facts.
import { get } from "../api.js";
import { may } from "../caller.js";
import { fill, h } from "../dom.js";
import { count, moment, number, some, zone } from "../format.js";
import { openDialog } from "./dialog.js";
import { paged } from "./pager.js";
import { badge, field, groupLink, notice, options, pairs, topicLink } from "./parts.js";
import { planner, undoing } from "./plan.js";

const titles = {
  admit: "Whether a member may join", start: "A first start", correct: "A pull from the wrong place", commit: "An unusual commit", merge: "A plan for the members",
  reset: "A reset", expire: "Messages expired unread", repair: "A repair at recovery", mode: "A change between pull and POP",
  retain: "How long unread messages are kept", deletion: "A deletion of positions", forget: "A lane forgotten",
};

// kindOf tells what drops a position or a lane from a reset, as which the journal keeps it.
export const kindOf = (d) => (d.kind === "reset" && d.result === "deleted" ? (d.to == null ? "deletion" : "forget") : d.kind);

const title = (d) => (d.kind === "merge" && d.topic ? "Where a filter starts" : titles[kindOf(d)] ?? d.kind);

// A correction moves a pull, and an expiry leaves nothing to go back to.
const undoable = (d) => ["reset", "commit"].includes(d.kind) && d.from != null && d.result !== "ignored";

export function openDecision(all, onChange) {
  const body = h("div.stack", details(all[0]));
  const plan = planner({ onChange });
  const choice = h("select", { onchange: () => fill(body, details(all[choice.value])) },
    options(all.map((d, i) => [i, `${d.topic ?? d.group}, queue ${d.queue ?? "–"}`])));
  const moved = may(undoing) && all.find(undoable);
  openDialog(title(all[0]),
    h("div.row.fields",
      all.length > 1 && field(`${count(all.length, "decision")} of one operation`, choice),
      moved && h("button", { onclick: () => plan.undo(moved.id) }, "Undo…")),
    plan.node, body);
}

function details(d) {
  return [
    h("p.lead", d.reason),
    d.warning && notice("warning", d.warning),
    d.plan?.refused && paged(5, d.plan.refused, (page) => page.map((r) => notice("critical", h("p", h("b", `Refused ${r.member}: `), r.reason)))),
    pairs([
      ["Result", [badge(kindOf(d)), " ", d.result, d.from != null && ` from ${number(d.from)}`, d.to != null && ` to ${number(d.to)}`]],
      ["Skipped", d.skipped && `${count(d.skipped.to - d.skipped.from, "message")}, offsets ${number(d.skipped.from)} to ${number(d.skipped.to - 1)}`],
      ["By lane", d.skipped_lanes && some(Object.entries(d.skipped_lanes).map(([lane, r]) => `${lane}: ${number(r.from)} to ${number(r.to - 1)}`), 16)],
      ["Starts at", d.starts && some(Object.entries(d.starts).map(([queue, offset]) => `${number(offset)} on queue ${queue}`), 16)],
      ["Oldest kept until", d.until && `${moment(d.until)} ${zone}`],
      ["Decided by", d.policy],
      ["Time", `${moment(d.time)} ${zone}`],
      ["Group", d.group && groupLink(d.group, d.topic)],
      ["Topic", d.topic && [topicLink(d.topic), d.queue != null && `, queue ${d.queue}`]],
      ["Client", d.client],
      ["Decision id", h("code", d.id)],
      ["Trace id", traceLink(d.trace_id)],
    ]),
    d.shadow && [h("h3", `What ${d.shadow.policy} would have done`), shadow(d.shadow)],
    d.facts && [h("h3", "Facts"), h("div.facts", tree(d.facts))],
    d.plan && [h("h3", "Plan"), h("div.facts", tree(d.plan))],
  ];
}

let overview;

// traceLink shows an id, which becomes a link if the broker has a trace_url.
function traceLink(id) {
  const node = h("code", id);
  overview ??= get("/overview");
  overview.then(
    ({ trace_url: pattern }) => pattern && fill(node,
      h("a", { href: pattern.replaceAll("{trace_id}", encodeURIComponent(id)), target: "_blank", rel: "noreferrer" }, id)),
    () => (overview = null)); // the next dialog asks again
  return node;
}

const shadow = (s) => (s.error ? notice("critical", s.error) : notice(s.differs ? "warning" : "good",
  h("b", s.differs ? "It differs" : "The same", s.to != null && `: ${s.estimated ? "about " : ""}offset ${number(s.to)}`, s.until && `: kept until ${moment(s.until)}`),
  h("p", s.reason)));

// tree shows any JSON value.
function tree(value) {
  if (value === null || typeof value !== "object") return String(value);
  if (!Array.isArray(value)) return pairs(Object.entries(value).map(([name, inner]) => [name, tree(inner)]));
  if (value.every((inner) => typeof inner !== "object")) return value.join(", ");
  return paged(8, value, (page) => page.map(tree));
}
