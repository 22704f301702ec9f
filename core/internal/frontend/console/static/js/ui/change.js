// Asks for a change, and finds out what became of it if the answer is lost.
import { inDoubt, lateMs, silence } from "../api.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { notice } from "./parts.js";

// pause takes a second.
export const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));

// outcome returns a node for the steps of a change, and a function that shows one.
// The focus goes to the step and not to its button, so a second Enter confirms nothing.
export function outcome(selector = "div.stack.tight") {
  const node = h("div.stack.outcome", { tabindex: -1, "data-key": "outcome", "aria-live": "polite" });
  return [node, (...children) => {
    fill(node, children.length > 0 && h(selector, children));
    node.focus();
  }];
}

// carryOut returns what send does. If that answer is lost, it asks findOut until the broker answers, and returns that.
// findOut must do no harm whether or not the change was made, and returns nothing if it was not.
// The asking ends when the operator stops it, or leaves the page.
export async function carryOut(what, show, send, findOut = send) {
  const state = h("div.stack.tight", h("p.soft", "Working…"));
  const unknown = new Error(`It is not known whether ${what}. Look before you try again.`);
  const { promise: stopped, reject: stop } = Promise.withResolvers();
  const why = h("p");
  function doubt(problem) {
    if (!why.hasChildNodes()) {
      fill(state, notice("warning", h("b", `Finding out whether ${what}…`), why), h("div.row", h("button", { onclick: () => stop(unknown) }, "Stop asking")));
    }
    if (why.textContent !== sentence(problem)) fill(why, sentence(problem));
  }

  show(state);
  for (let failure; ;) {
    const timer = setTimeout(doubt, lateMs, silence);
    try {
      const result = await Promise.race([failure ? findOut() : send(), stopped]);
      if (result) return result;
      throw new Error(`Nothing was done: the broker has no sign that ${what}. The request had failed with "${failure}"`);
    } catch (error) {
      if (!inDoubt(error)) throw error;
      failure ??= error.message;
      doubt(error.message);
    } finally {
      clearTimeout(timer);
    }
    await Promise.race([pause(), stopped]);
    if (!state.isConnected) throw unknown;
  }
}

// whileBusy locks a form until work is done, so that one change is asked for at a time.
export async function whileBusy(form, work) {
  form.inert = true;
  await work().finally(() => (form.inert = false));
}
