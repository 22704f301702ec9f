// Puts numbers and times into words. Times are in the browser's zone.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
export const number = (n) => (n == null ? "–" : whole.format(n));
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return power ? `${(n / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${n} B`;
}

// span is exact: two and a half days are 60 hours.
export function span(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([s]) => seconds >= s && seconds % s === 0) ?? [1, "second"];
  return count(seconds / size, unit);
}

const two = (n) => String(n).padStart(2, "0");
export const day = (date) => `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
export const clock = (date) => [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":");
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

// moment is in a form that a reset accepts.
export const moment = (time) => (time ? `${day(new Date(time))} ${clock(new Date(time))}` : "–");

// recent leaves out the day if it is today.
export const recent = (time) => (day(new Date(time)) === day(new Date()) ? clock(new Date(time)) : moment(time));

// some names the first few of a list.
export const some = (names, most = 3) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");

// sentence makes one of the broker's words, which begin in lower case and have no full stop.
export const sentence = (text) => text.replace(/^(the|there|this|no|a) /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.?!]$/, "$&.");

// laneName says what a lone star stands for.
export const laneName = (lane) => (lane === "*" ? "* (the rest)" : lane);
