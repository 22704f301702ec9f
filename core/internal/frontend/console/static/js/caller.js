// Who is signed in, and what the broker lets them do. The broker enforces it; the console only leaves out what would be refused.
import { get, unless } from "./api.js";

export let caller;
let topics = new Set(); // the names of those that a token with a scope may see

export async function identify() {
  caller = await get("/whoami");
  const list = caller.scope && may("GET /topics") && await get("/topics").catch(unless(503)); // a node with no leader still has its own page
  topics = new Set(list?.topics?.map((t) => t.name));
}

// may("POST /groups/{group}/reset") takes a route as the API's description writes it.
export const may = (route) => caller.routes.includes(route);

// A group that is in the scope may read a topic that is not.
export const inScope = (topic) => !caller.scope || topics.has(topic);

// Begins a sentence about groups, which says no more than the token may know.
export const noGroup = () => caller.scope ? "No group in this token's scope" : "No group";
