// Puts a topic's state and limits into words.
import { bytes, number, span } from "../format.js";
import { badge } from "../ui/parts.js";

export const topicBadges = (t) => [
  t.kind !== "user" && badge(t.kind),
  !t.readable && badge("not readable", "warning"),
  !t.writable && badge("not writable", "warning"),
  t.stranded > 0 && badge(`${number(t.stranded)} stranded`, "critical"),
];

export const queueCount = (t) =>
  (t.read_queues === t.write_queues ? number(t.read_queues) : `${number(t.read_queues)} read, ${number(t.write_queues)} write`);

export const limits = ({ limits: l }) =>
  [l.retention_seconds ? span(l.retention_seconds) : "no time limit", l.max_size_bytes && `up to ${bytes(l.max_size_bytes)}`, l.compact && "compacted"]
    .filter(Boolean).join(", ");
