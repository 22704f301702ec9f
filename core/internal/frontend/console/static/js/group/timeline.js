// The card that holds the chart, its controls, and a small chart for each queue.
import { fill, h, svg } from "../dom.js";
import { count, number } from "../format.js";
import { operations } from "../ui/decisions.js";
import { pager } from "../ui/pager.js";
import { card, empty, options } from "../ui/parts.js";
import { chart } from "./chart.js";
import { mostDecisions } from "./journal.js";
import { seriesOf, total } from "./series.js";
import { extent, scale, shapes } from "./shapes.js";

export const ranges = new Map([["15m", 900e3], ["1h", 3600e3], ["6h", 21600e3], ["24h", 86400e3], ["All", Infinity]]);
const legend = [["position", "Position"], ["end", "Queue end"], ["unread", "Beyond the position"], ["kept", "Still kept"]];

// timeline changes the topic, queue and range of choice, and then calls onChoice.
export function timeline(choice, { onChoice, onChange }) {
  const big = chart(onChange);
  const controls = h("div.row");
  const caption = h("p.soft.small");
  const tiles = pager(8, (page) => h("div.tiles", page.map(tile)));
  const body = h("div.stack.tight", big.node,
    h("div.row.spread", h("ul.row.legend", legend.map(([name, text]) => h(`li.${name}`, text))), caption), tiles.node);
  const nothing = empty("This group has no position to chart.");
  const topics = h("select", { "aria-label": "Topic", onchange: () => choose({ topic: topics.value, queue: undefined }) });
  let data, series, plan;

  function choose(change) {
    Object.assign(choice, change);
    onChoice();
  }

  function tile({ queue, lag }) {
    const rows = series.get(queue) ?? [];
    const chosen = queue === choice.queue;
    return h("button.tile", { "data-key": `queue ${queue}`, "aria-pressed": chosen, onclick: () => choose({ queue: chosen ? undefined : queue }) },
      h("span.row.spread", h("b", `Queue ${queue}`), h("span.soft", `lag ${number(lag)}`)),
      svg("svg", { viewBox: "0 0 100 36", preserveAspectRatio: "none", "aria-hidden": true },
        shapes(rows, scale(data.since, data.until, 0, 100), scale(...extent(rows), 36, 0))));
  }

  function draw() {
    const inView = (queue) => choice.queue == null || queue == null || queue === choice.queue;
    const rows = choice.queue == null ? total([...series.values()]) : series.get(choice.queue) ?? [];
    const marked = data.decisions.filter((d) => inView(d.queue) && Date.parse(d.time) >= data.since);
    const moves = plan?.moves.filter((m) => m.topic === choice.topic && inView(m.queue) && m.to != null) ?? [];
    const now = (queue) => series.get(queue)?.at(-1) ?? {};
    const shift = moves.reduce((sum, m) => sum + m.to - (now(m.queue).position ?? now(m.queue).max ?? 0), 0);
    const target = moves.length && rows.length ? (rows.at(-1).position ?? rows.at(-1).max) + shift : undefined;
    big.show({ series: rows, operations: operations(marked), target });
    fill(caption, choice.queue == null ? `Offsets of ${count(series.size, "queue")}, added up` : `Offsets of queue ${choice.queue}`,
      data.history.points_omitted > 0 && ". Some samples are left out: a shorter range has more",
      !data.complete && `. Only the newest ${number(mostDecisions)} decisions are marked`);
  }

  const rangeButtons = h("div.segments", { role: "group", "aria-label": "Time range" });
  controls.append(topics, rangeButtons);

  return {
    node: card(["Position over time", controls], body, nothing),

    // next is {names, queues, history, ages, decisions, complete, since, until}, or absent if the group has no topic.
    show(next) {
      data = next;
      body.hidden = controls.hidden = !data;
      nothing.hidden = Boolean(data);
      if (!data) return;
      if ([...topics.options].map((o) => o.value).join() !== data.names.join()) fill(topics, options(data.names.map((n) => [n, n])));
      topics.value = choice.topic;
      fill(rangeButtons, [...ranges.keys()].map((range) =>
        h("button", { "data-key": range, "aria-pressed": range === choice.range, onclick: () => choose({ range }) }, range)));
      series = seriesOf({ ...data, decisions: data.decisions.filter((d) => d.topic) });
      tiles.show(data.queues.length > 1 ? data.queues : []);
      draw();
    },

    preview(next) {
      if (next === plan) return;
      plan = next;
      if (data) draw();
    },
  };
}
