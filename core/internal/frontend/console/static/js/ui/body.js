// Shows bytes and characters that would otherwise be invisible.
import { h } from "../dom.js";

// Control characters but tab and line feed, and those that hide or reorder text. Joiners belong to scripts and emoji.
const unseen = /([^\P{Cc}\t\n]+|(?:(?![\u200c\u200d])\p{Cf})+)/u;
const hex = (n, digits) => n.toString(16).padStart(digits, "0");

function escape(character) {
  const code = character.codePointAt(0);
  return character === "\r" ? "\\r" : code < 0x80 ? `\\x${hex(code, 2)}` : `\\u{${hex(code, 4)}}`;
}

// legible marks each escape, so that it differs from the same letters in the text.
export const legible = (text) => text.split(unseen).map((part, i) => (i % 2 ? h("span.escape", [...part].map(escape).join("")) : part));

// hexDump has a line for each 16 bytes: their offset, their values, and those that are ASCII.
export function hexDump(base64) {
  return (atob(base64).match(/[^]{1,16}/g) ?? []).map((row, i) =>
    `${hex(i * 16, 4)}  ${[...row].map((byte) => hex(byte.charCodeAt(0), 2)).join(" ").padEnd(47)}  ${row.replace(/[^ -~]/g, ".")}`).join("\n");
}
