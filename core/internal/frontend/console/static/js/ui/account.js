// Signing in and out, and the bar's account of who is signed in.
import { fill, h } from "../dom.js";
import { forgetToken, storeToken, storedToken } from "../token.js";
import { alarm, badge, card, field, form, input } from "./parts.js";

const powers = {
  metrics: "may only read /metrics", read: "may look, but not change anything or read a message's content",
  operate: "may look, move groups and work on topics", admin: "may do everything",
};

let shown;

// showCaller takes the answer of /whoami, or nothing while nobody is signed in.
export function showCaller(caller, onSignOut) {
  const next = JSON.stringify(caller);
  if (next === shown) return;
  shown = next;
  const signOut = () => {
    forgetToken();
    onSignOut();
  };
  fill(document.querySelector("#caller"), caller && storedToken() && [
    caller.name && h("b", caller.name), h("span", { title: `This role ${powers[caller.role]}.` }, badge(caller.role)),
    h("button", { onclick: signOut }, "Sign out")]);
  fill(document.querySelector("#scope"), caller?.scope && ["You see only ", patterns("groups", caller.scope.groups), " and ", patterns("topics", caller.scope.topics), "."]);
  document.querySelector(".bar nav").hidden = !caller?.routes.includes("GET /overview");
}

const patterns = (what, all) => (all?.length ? [`the ${what} `, all.map((pattern, i) => [i > 0 && ", ", h("code", pattern)])] : `no ${what}`);

function tokenForm(onGiven) {
  const token = input("token", { type: "password", required: true, pattern: "\\s*[ -~]+\\s*", title: "A token has only ASCII characters." });
  const submit = (given) => {
    storeToken(given.token);
    onGiven();
  };
  return form("form.row.fields", submit, field("Token", token), h("button.primary", "Sign in"));
}

export const signIn = (onGiven) => h("div.alone", card("Sign in",
  storedToken() ? alarm("The broker refused that token.") : h("p.soft", "This broker asks for a token. It is kept until you sign out or close this tab."),
  tokenForm(onGiven)));

export const onlyMetrics = (onGiven) => h("div.alone", card("This token is for metrics",
  h("p", "It lets a scraper such as Prometheus read ", h("code", "/metrics"), ", and nothing else. The console needs a token with the role read, operate or admin."),
  tokenForm(onGiven)));
