// Calls the admin API.
import { storedToken } from "./token.js";

// An answer that takes lateMs is said to be missing, though it may still come. After patienceMs it is given up.
export const lateMs = 3000;
export const silence = `The broker has not answered in ${lateMs / 1000} seconds.`;
const patienceMs = 30_000;

// path`/groups/${name}` keeps each value one segment.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

// query leaves out what is empty.
export function query(parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const get = (route, parameters) => json(route + query(parameters));
export const post = (route, body) => json(route, body);

// lines posts to a route that answers with a JSON value on each line, for as long as that takes.
export async function lines(route, body, each) {
  const reader = (await call(route, body)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(lost);
    if (done) return;
    const whole = (rest + value).split("\n");
    rest = whole.pop();
    for (const line of whole) each(JSON.parse(line));
  }
}

const json = async (route, body) => (await call(route, body, AbortSignal.timeout(patienceMs))).json().catch(lost);

function lost() {
  throw new Error("The broker does not answer.", { cause: { status: 0 } });
}

// inDoubt reports whether a failure leaves it open what the broker did. A follower or a proxy answers so when it loses the answer.
export const inDoubt = (error) => error.cause?.status === 0 || error.cause?.status >= 500;

// unless(404) is for catch: it turns that refusal into undefined.
export const unless = (...statuses) => (error) => {
  if (!statuses.includes(error.cause?.status)) throw error;
};

// A refusal is thrown with the broker's answer as its cause.
async function call(route, body, signal) {
  const token = storedToken();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) Object.assign(headers, { "Content-Type": "application/json", "Tidemark-Actor": "console" });
  const response = await fetch(`api/v1${route}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal }).catch(lost);
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The broker answered with status ${response.status}.`, { cause: { ...refusal, status: response.status } });
}
