// Turns the broker's samples and decisions into lines to draw.
//
// A series has a row {time, min, max, position} for each of a list of times that
// all queues share. What is not known at a time is undefined.

// The broker samples what has changed at least this often. So a value held until
// this long before the next sample, and changed somewhere in between.
const sampleMs = 30_000;
const steps = 200;

// A correction moves a pull, and leaves the stored position alone.
const movesPosition = (d) => d.kind !== "correct" && ["moved", "chosen", "deleted"].includes(d.result) && d.queue != null;

// seriesOf returns a Map from each queue to its series, between two times in milliseconds.
// ages are the topic's queues, which say when their first and last messages were stored.
export function seriesOf({ history, ages, decisions, since, until }) {
  const jumps = decisions.filter(movesPosition).map((d) => ({ ...d, time: Date.parse(d.time) })).reverse();
  const even = Array.from({ length: steps + 1 }, (_, i) => since + ((until - since) * i) / steps);
  // Rows just before and after a jump keep it upright. One pair for each step is all that can be seen.
  const crowds = Map.groupBy(jumps.filter((d) => d.time > since && d.time < until), (d) => Math.floor(((d.time - since) / (until - since)) * steps));
  const times = [...even, ...[...crowds.values()].flatMap((all) => [all[0].time - 1, all.at(-1).time])].sort((a, b) => a - b);
  const byQueue = Map.groupBy(jumps, (d) => d.queue);

  return new Map(history.queues.map(({ queue, points }) => {
    const samples = points.map((p) => ({ ...p, time: Date.parse(p.time) }));
    const own = byQueue.get(queue) ?? [];
    // A policy's facts hold the queue's range at the time of its decision.
    const ranges = [...samples, ...own.flatMap(rangeAt)].sort(byTime);
    const ends = [...ranges, ...endsOf(ages[queue]).filter((end) => fits(end, ranges))].sort(byTime);
    const positions = [...samples, ...own.flatMap((d) => [{ time: d.time - 1, position: d.from }, { time: d.time, position: d.to }])]
      .sort(byTime);
    const [min, max] = [trace(ranges, "min", times), trace(ends, "max", times)];
    const position = trace(positions, "position", times, max);
    return [queue, times.map((time, i) => ({ time, min: min[i], max: max[i], position: position[i] }))];
  }));
}

const byTime = (a, b) => a.time - b.time;

// endsOf gives where a queue ended just before its first message, and at its last. Nothing grew outside those times.
const endsOf = (q) => (q?.oldest ? [{ time: Date.parse(q.oldest) - 1, max: q.min }, { time: Date.parse(q.newest), max: q.max }] : []);

// fits reports whether an end lies among the samples. One of a compacted queue may not.
const fits = (end, samples) => samples[0]?.time < end.time && samples.every((s) => (s.time < end.time ? s.max <= end.max : s.max >= end.max));

function rangeAt({ time, facts }) {
  const { min, max } = facts?.queues?.[0] ?? facts ?? {};
  return min == null || max == null ? [] : [{ time, min, max }];
}

// trace reads one field of points at each of times. Both are in order.
// Between two points, a value does not rise above the ceiling for its time.
function trace(points, field, times, ceilings = []) {
  let at = -1;
  return times.map((time, i) => {
    while (points[at + 1]?.time <= time) at++;
    const [last, next] = [points[at], points[at + 1]];
    if (last?.[field] == null || next?.[field] == null) return last?.[field];
    const from = Math.max(last.time, next.time - sampleMs);
    const between = last[field] + (next[field] - last[field]) * Math.max(0, (time - from) / (next.time - from));
    return Math.min(between, Math.max(ceilings[i] ?? Infinity, last[field]));
  });
}

// total adds series up. A queue on which the group has no position adds no lag.
export function total(all) {
  return (all[0] ?? []).map(({ time }, i) => {
    const sum = { time };
    let [position, started] = [0, false];
    for (const series of all) {
      const row = series[i];
      if (row.max == null) continue;
      sum.min = (sum.min ?? 0) + row.min;
      sum.max = (sum.max ?? 0) + row.max;
      position += row.position ?? row.max;
      started ||= row.position != null;
    }
    return started ? { ...sum, position } : sum;
  });
}
