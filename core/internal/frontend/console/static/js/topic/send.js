// The dialog that sends a test message.
import { get, path, post, unless } from "../api.js";
import { h } from "../dom.js";
import { number, some } from "../format.js";
import { carryOut, outcome, whileBusy } from "../ui/change.js";
import { openDialog } from "../ui/dialog.js";
import { attempt, field, form, input, messagesLink, notice, queueInput } from "../ui/parts.js";

export const sending = "POST /topics/{topic}/send";

const newID = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("").toUpperCase();

export function openSender({ name: topic, groups }, onChange) {
  const [result, show] = outcome();
  const body = h("textarea", { name: "body", required: true, rows: 5, spellcheck: "false" });
  const fields = form("form.stack.tight", (given) => whileBusy(fields, () => attempt(result, () => send(given))),
    field("Body", body),
    h("div.row.fields", field("Tag", input("tag", { placeholder: "none" })), field("Keys, with spaces between", input("keys", { placeholder: "none" })),
      field("Queue", queueInput("any"), "label.field.short")),
    h("div.row", h("button.primary", "Send")));

  // The id is chosen here, so that the message can be looked for if the answer is lost.
  async function send({ tag, keys, queue }) {
    const id = newID();
    const request = { id, body: body.value, tag, keys: keys.match(/\S+/g) ?? undefined, queue: queue ? Number(queue) : undefined };
    const stored = await carryOut("the message was sent", show, () => post(path`/topics/${topic}/send`, request),
      async () => (await get("/messages", { topic, id }).catch(unless(404)))?.messages[0]);
    show(notice("good", h("p", `Stored on queue ${stored.queue}, at offset ${number(stored.offset)}. `, messagesLink("See what becomes of it", { by: "id", topic, value: id }))));
    onChange();
  }

  openDialog(`Send a test message to ${topic}`,
    h("p.soft", "Consumers get it as they do any other, and it cannot be taken back.", groups.length > 0 && ` Subscribed: ${some(groups.map((g) => g.group), 5)}.`),
    fields, result);
  body.focus();
}
