// Gives dead letters to their group again, after a preview.
import { get, path, post } from "../api.js";
import { may } from "../caller.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { carryOut, outcome } from "./change.js";
import { attempt, notice } from "./parts.js";

const send = (group, request) => post(path`/groups/${group}/resend`, request);

// With no letter, it resends all that have not been resent.
export function resender(group, letter, onChange) {
  if (!may("POST /groups/{group}/resend")) return undefined;
  const [result, show] = outcome();

  const preview = () => attempt(result, async () => {
    const { messages, remaining } = await send(group, { offsets: letter && [letter.offset] });
    if (!messages) return show(h("p", "There is nothing to resend."));
    show(h("p", `${group} would be given ${count(messages + remaining, "message")} again. This cannot be undone.`, letter?.resent && " It has been resent before."),
      h("div.row", h("button.primary", { onclick: execute }, "Resend"), h("button", { onclick: () => show() }, "Cancel")));
  });

  async function execute() {
    await attempt(result, async () => show(await (letter ? resendOne(group, letter, show) : resendAll(group, show))));
    onChange();
  }

  return h("div.stack.tight", h("div.row", h("button", { onclick: preview }, letter ? "Resend this one…" : "Resend all…")), result);
}

// The broker remembers which it has resent, so asking again sends none twice. Only the count is lost with an answer.
async function resendAll(group, show) {
  const next = () => send(group, { execute: true });
  let [sent, counted] = [0, true];
  for (let more = true; more;) {
    const { messages, remaining } = await carryOut("they were resent", show, next, () => {
      counted = false;
      return next();
    });
    sent += messages;
    more = messages > 0 && remaining > 0;
  }
  return notice("good", counted ? `Resent ${count(sent, "message")}.` : "Every dead letter has been resent.");
}

// One that is named is sent each time, so its mark is read instead.
async function resendOne(group, letter, show) {
  await carryOut("it was resent", show, () => send(group, { offsets: [letter.offset], execute: true }), async () => {
    if (letter.resent) throw new Error("The answer was lost. As this one had been resent before, only the group's retry topic can tell whether it was again.");
    const { messages: [now] } = await get("/messages", { topic: letter.topic, id: letter.offset_id });
    return now?.resent;
  });
  letter.resent = true;
  return notice("good", "Resent 1 message.");
}
