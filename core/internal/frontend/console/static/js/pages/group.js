// A group: where it stands, why, and how to move it.
import { get, path, query, unless } from "../api.js";
import { inScope, may } from "../caller.js";
import { h, region } from "../dom.js";
import { number } from "../format.js";
import { broadcastCard } from "../group/broadcast.js";
import { dormantCard } from "../group/dormant.js";
import { flightCard } from "../group/flight.js";
import { follow, mostDecisions } from "../group/journal.js";
import { members } from "../group/members.js";
import { queuesCard } from "../group/queues.js";
import { resetCard, resetting } from "../group/reset.js";
import { ranges, timeline } from "../group/timeline.js";
import { otherBrokersCard, uncounted, unreached } from "../ui/brokers.js";
import { operationList, operations } from "../ui/decisions.js";
import { findings } from "../ui/findings.js";
import { holdsCard } from "../ui/holds.js";
import { pager } from "../ui/pager.js";
import { badge, card, figures, heading, messagesLink, notice } from "../ui/parts.js";
import { planner } from "../ui/plan.js";

// The samples to ask for, over all queues.
const mostPoints = 20_000;

export function groupPage({ name, parameters, refresh }) {
  const choice = {
    topic: parameters.topic,
    queue: /^\d+$/.test(parameters.queue) ? Number(parameters.queue) : undefined,
    range: ranges.has(parameters.range) ? parameters.range : "All",
  };
  const onChoice = () => {
    history.replaceState(null, "", path`#/groups/${name}` + query(choice));
    refresh();
  };
  const journal = follow(name);
  const [head, showHead] = region(summary);
  const [problems, showProblems] = region(([all, error, missed, foreign, stray]) => [unreached(missed), uncounted(foreign),
    stray && notice("warning", `The link names the topic ${stray}, on which this group has no position.`),
    error && notice("critical", error), findings(all, { linked: false, action })]);
  const release = planner({ onChange: refresh });
  const action = ({ check, topic }) => check === "waiting" && may(resetting) && h("div.row", h("button", {
    "data-key": `release ${topic}`, onclick: () => release.preview("release", path`/groups/${name}/reset`, { topic, to: "earliest", waiting: true }),
  }, "Release, skipping nothing…"));
  const [teams, showTeams] = region(members, "div.stack.tight");
  const chart = timeline(choice, { onChoice, onChange: refresh });
  const reset = resetCard(name, choice, { onChange: refresh, onPreview: (plan) => chart.preview(plan && { ...plan, moves: plan.moves.filter((m) => !m.broker || m.broker === broker) }) });
  let broker; // the chart has only this one's queues
  const decided = pager(7, (page) => operationList(page, { onChange: refresh }));
  const older = h("p.soft.small", `Only the newest ${number(mostDecisions)} are listed. "broker trace" has the rest.`);
  const queues = queuesCard(refresh);
  const flight = flightCard();
  const dormant = dormantCard(name, refresh);
  const holds = holdsCard();
  const broadcast = broadcastCard(may(resetting) && ((topic) => {
    choice.topic = topic;
    onChoice();
    reset.node.querySelector("select").focus();
  }));
  const others = otherBrokersCard();

  async function load() {
    const [group, { decisions, complete }] = await Promise.all([get(path`/groups/${name}`), journal()]);
    const topics = group.positions.toSorted((a, b) => Boolean(a.retry) - Boolean(b.retry) || Boolean(a.dormant) - Boolean(b.dormant));
    const topic = topics.find((t) => t.topic === choice.topic) ?? (group.topics.includes(choice.topic) ? undefined : topics[0]);
    // A topic that is only broadcast has no position to chart, but it can be reset.
    const chosen = (choice.topic = topic?.topic ?? (group.topics.includes(choice.topic) ? choice.topic : group.topics[0]));
    broker = group.broker;
    const about = decisions.filter((d) => !d.topic || d.topic === choice.topic);
    const past = topic && await pastOf(group, topic, ranges.get(choice.range), about);
    if (chosen !== choice.topic) return; // another was chosen meanwhile, and its load comes next

    const { state, policy, lag, in_flight, dead_letters, clients, subscriptions, merge } = group;
    const known = [...group.topics, ...topics.map((t) => t.topic)];
    const pops = topics.some((t) => t.queues.some((q) => q.pop));
    showHead({ name, state, policy, lag, in_flight: in_flight ?? (pops ? 0 : null), dead_letters, resent: group.dead_letters_resent, members: group.members });
    showProblems([group.findings, group.policy_error, group.unreached, group.other_brokers, !known.includes(parameters.topic) && parameters.topic]);
    showTeams({ clients, subscriptions, merge, guests: group.guests, waiting: topics.filter((t) => t.queues.some((q) => q.waiting)).map((t) => t.topic) });
    chart.show(topic && { ...past, names: topics.map((t) => t.topic), queues: topic.queues, decisions: about, complete });
    reset.show(state, about.find((d) => d.kind === "reset" && d.from != null));
    decided.show(operations(decisions));
    older.hidden = complete;
    queues.show(topic?.queues.map((q) => ({ ...q, dormant: topic.dormant })) ?? []);
    flight.show([group, ...group.others ?? []]);
    dormant.show([group, ...group.others ?? []]);
    holds.show([group, ...group.others ?? []]);
    broadcast.show([group, ...group.others ?? []]);
    others.show(group.others);
  }

  return {
    load,
    nodes: [head, problems, release.node, may(resetting) ? h("div.beside", chart.node, reset.node) : chart.node,
      h("div.halves", card("Decisions", decided.node, older), h("div.stack", card("Who wants what", teams), flight.node, broadcast.node, holds.node, dormant.node, queues.node)), others.node],
  };
}

// pastOf returns a topic's history, and the times in milliseconds between which to draw it.
async function pastOf(group, { topic, anchor, queues }, range, decisions) {
  const now = Date.parse(group.now);
  const asked = Number.isFinite(range) ? now - range : Math.min(Date.parse(anchor), now - 1000);
  const points = Math.max(20, Math.min(500, Math.floor(mostPoints / queues.length)));
  const [history, { queues: ages } = { queues: [] }] = queues.length === 0 ? [{ queues: [], until: group.now }] : await Promise.all([
    get(path`/groups/${group.name}/history`, { topic, since: new Date(asked).toISOString(), points }),
    inScope(topic) ? get(path`/topics/${topic}`).catch(unless(404)) : undefined,
  ]);
  const until = Math.max(Date.parse(history.until), ...history.queues.map((q) => Date.parse(q.points.at(-1)?.time ?? history.until)));
  if (Number.isFinite(range)) return { history, ages, since: asked, until };

  // Samples and decisions expire, so "all" begins at the oldest that is left.
  const oldest = [...history.queues.map((q) => q.points[0]), decisions.at(-1)].filter(Boolean).map((p) => Date.parse(p.time));
  const first = Math.min(until - 1000, ...oldest);
  return { history, ages, since: first - (until - first) * 0.02, until };
}

const summary = (g) => h("div.row.spread",
  heading(g.name, ["Consumer group, under the policy ", h("a", { href: "#/policies", "data-key": "policy" }, g.policy)], badge(g.state)),
  figures([
    ["Lag", number(g.lag)], ["In flight", g.in_flight != null && number(g.in_flight)], ["Members", number(g.members)],
    ["Dead letters", g.dead_letters ? messagesLink(number(g.dead_letters), { by: "dead", value: g.name }) : "0"], ["Of those, resent", g.resent > 0 && number(g.resent)],
  ]));
