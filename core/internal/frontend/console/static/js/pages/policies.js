// The configured policies, and what each would have decided.
import { get, lines, path } from "../api.js";
import { caller, may } from "../caller.js";
import { fill, h, region } from "../dom.js";
import { count, moment, number } from "../format.js";
import { operationList, operations } from "../ui/decisions.js";
import { openDialog } from "../ui/dialog.js";
import { paged } from "../ui/pager.js";
import { attempt, badge, card, figures, heading, notice, pairs } from "../ui/parts.js";

const mostDifferences = 500;

export function policiesPage({ refresh }) {
  const [list, show] = region(({ policies, shadow }) => [
    shadow && card(`The shadow, ${shadow.policy}, since the broker started`, totals(shadow.totals),
      shadow.dropped > 0 && notice("warning", `It was too far behind to look at ${count(shadow.dropped, "decision")}.`)),
    h("div.halves", policies.map((p) => policy(p, refresh))),
  ]);
  return {
    nodes: [heading("Policies", "A policy decides where groups start, what a bad pull or commit means, and who reads when members disagree."), list],
    load: async () => show(await get("/policies")),
  };
}

const milliseconds = (seconds) => `${(seconds * 1000).toFixed(1)} ms`;

const policy = (p, onChange) => card([p.name, h("div.row", p.roles?.map((role) => h("span.chip", role)), badge(p.state))],
  !caller.scope && figures([["Calls", number(p.calls)], ["Failures", number(p.failures)], ["Restarts", number(p.restarts)]]),
  pairs([
    ["Runs", p.command ? h("code", p.command.join(" ")) : p.builtin && `the bundled ${p.builtin}`],
    ["Plugin", p.plugin && `${p.plugin} ${p.version ?? ""}`],
    ["Offers", p.offers?.join(", ")],
    ["Process", p.pid && `${p.pid}, since ${moment(p.since)}`],
    ["Answers in", p.calls > 0 && `${milliseconds(p.latency_p50_seconds)} (median), ${milliseconds(p.latency_p99_seconds)} (99th percentile)`],
  ]),
  p.last_error && (p.recovered_at
    ? h("details.soft.small", h("summary", `Recovered at ${moment(p.recovered_at)} from its last error`), h("p", `${moment(p.last_error_at)}: ${p.last_error}`))
    : notice(p.state === "down" ? "critical" : "warning", h("b", `Last error, ${moment(p.last_error_at)}`), h("p", p.last_error))),
  may("POST /policies/{policy}/compare") && h("div.row", h("button", { "data-key": p.name, onclick: () => compare(p.name, onChange) }, "Compare with the record")));

const totals = (t) => figures([
  ["Asked", number(t.asked)], ["Same", number(t.same)], ["Different", number(t.different)], ["Failed", number(t.failed)],
  ["Fewer messages", number(t.fewer_messages)], ["More messages", number(t.more_messages)],
]);

function compare(name, onChange) {
  const result = h("div.stack", { "aria-live": "polite" }, h("p.soft", "Asking…"));
  openDialog(`What ${name} would have decided`, h("p.soft", "The recorded decisions are put to it. Nothing moves."), result);
  const different = [];
  let ended;
  attempt(result, async () => {
    await lines(path`/policies/${name}/compare`, {}, take);
    if (!ended) throw new Error("The broker's answer broke off before the comparison was done.");
  });

  function take({ decision, summary, error }) {
    if (decision && different.length < mostDifferences) different.push(decision);
    if (!summary) return;
    ended = true;
    fill(result, error && notice("critical", error), totals(summary), different.length > 0 && [
      h("h3", different.length < mostDifferences ? "Where it differs" : `The first ${mostDifferences} that differ`),
      paged(8, operations(different), (page) => operationList(page, { onChange, named: true })),
    ]);
  }
}
