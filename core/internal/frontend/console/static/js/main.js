// Shows the page that the address names, and keeps it fresh.
//
// A page is a function of {name, parameters, refresh} that returns {nodes, load}.
// It builds its nodes once, and load fetches data into them. If load returns
// false, the page is not loaded again unasked.
import { get, lateMs, silence } from "./api.js";
import { caller, identify, may } from "./caller.js";
import { fill } from "./dom.js";
import { sentence } from "./format.js";
import { groupPage } from "./pages/group.js";
import { groupsPage } from "./pages/groups.js";
import { messagesPage } from "./pages/messages.js";
import { overviewPage } from "./pages/overview.js";
import { policiesPage } from "./pages/policies.js";
import { replicationPage } from "./pages/replication.js";
import { topicPage } from "./pages/topic.js";
import { topicsPage } from "./pages/topics.js";
import { onlyMetrics, showCaller, signIn } from "./ui/account.js";
import { closeDialogs } from "./ui/dialog.js";
import { showFreshness } from "./ui/freshness.js";
import { alarm, heading } from "./ui/parts.js";

const refreshMs = 5000;
const pages = new Map([
  ["", overviewPage], ["topics", topicsPage], ["topics/", topicPage], ["groups", groupsPage],
  ["groups/", groupPage], ["messages", messagesPage], ["policies", policiesPage], ["replication", replicationPage],
]);
const missingPage = () => ({ nodes: heading("No such page"), load: () => false });

const main = document.querySelector("main");
let current, offering;

function parse(hash) {
  const [, section, name, search] = hash.match(/^#?\/?([^/?]*)\/?([^?]*)(.*)$/);
  const parameters = Object.fromEntries(new URLSearchParams(search));
  try {
    return { section, name: decodeURIComponent(name), parameters };
  } catch {
    return { section, name, parameters }; // typed by hand, as in %DLQ%group
  }
}

function navigate() {
  const { section, name, parameters } = parse(location.hash);
  const page = pages.get(name ? `${section}/` : section) ?? missingPage;
  const visit = { loading: Promise.resolve(), live: true, focus: document.activeElement, build: () => page({ name, parameters, refresh: () => visit.refresh() }) };
  // Loads take turns, so an old answer never replaces a newer one.
  visit.refresh = (unasked) => (visit.loading = visit.loading.then(() => visit === current && load(visit, unasked)));
  current = visit;

  closeDialogs();
  document.title = [name, section, "Tidemark"].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  visit.refresh();
}

// A visit has a time once its page is shown: when its data was asked for.
async function load(visit, unasked) {
  const began = new Date();
  const late = setTimeout(fail, lateMs, visit, silence);
  clearTimeout(visit.next);
  try {
    await identify();
    showCaller(caller, navigate);
    if (!may("GET /overview")) return askForToken(visit, onlyMetrics);
    if (visit.page && visit.routes !== caller.routes.join()) return visit === current && navigate(); // the role has changed
    visit.routes = caller.routes.join();
    visit.page ??= visit.build();
    offering ??= offerNodes();
    const renew = visit.live || !unasked;
    if (renew) visit.live = (await visit.page.load()) !== false;
    succeed(visit, renew ? began : visit.time);
  } catch (error) {
    if (error.cause?.status === 401) return askForToken(visit, signIn);
    fail(visit, error.message);
  } finally {
    clearTimeout(late);
  }
  visit.next = setTimeout(() => document.hidden || visit.refresh(true), refreshMs);
}

function succeed(visit, time) {
  if (visit !== current) return;
  showFreshness(time);
  if (!visit.time) {
    fill(main, visit.page.nodes);
    scrollTo(0, 0);
    // Whoever has moved the focus while the page was loading keeps it.
    if ([visit.focus, document.body].includes(document.activeElement)) main.focus({ preventScroll: true });
  }
  visit.time = time;
}

function fail(visit, problem) {
  if (visit !== current) return;
  showFreshness(visit.time, problem);
  if (!visit.time && main.textContent !== sentence(problem)) fill(main, alarm(sentence(problem)));
}

// askForToken takes the page away, and nothing is loaded until a token is given.
function askForToken(visit, ask) {
  if (visit !== current) return;
  current = undefined;
  closeDialogs();
  showFreshness();
  if (ask === signIn) showCaller();
  fill(main, ask(navigate));
  main.querySelector("input").focus();
}

// Only a replicated broker has the page of nodes.
async function offerNodes() {
  try {
    document.querySelector(".bar [href='#/replication']").hidden = !may("GET /replication") || !(await get("/replication", { optional: true })).node;
  } catch {
    offering = null; // the next load asks again
  }
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || current?.refresh(true));
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  search.focus();
});
navigate();
