// A table that sorts, filters and pages.
import { h } from "../dom.js";
import { number } from "../format.js";
import { pager } from "./pager.js";
import { empty, unbroken } from "./parts.js";

const collator = new Intl.Collator("en", { numeric: true });

// A column that is false is left out. Each has a title, a cell(row), and a value(row) to sort by. With no cell it
// shows the value as a number. An optional one is hidden where the table is narrow.
export function table(given, { size = 50, none, text } = {}) {
  const columns = given.filter(Boolean);
  let rows = [];
  let shown, sortBy, descending;
  const classes = (c) => (c.cell && !c.numeric ? "" : ".number") + (c.optional ? ".optional" : "");

  const head = (c) => h(`th${classes(c)}`,
    { scope: "col", "aria-sort": c === sortBy ? (descending ? "descending" : "ascending") : null },
    c.value ? h("button", { type: "button", "data-key": c.title, onclick: () => sort(c) }, c.title) : c.title);
  const cell = (content) => (typeof content === "string" ? unbroken(content) : content);
  const line = (row) => h("tr", columns.map((c) => h(`td${classes(c)}`, c.cell ? cell(c.cell(row)) : number(c.value(row)))));
  const list = pager(size, (page) => (page.length
    ? h("div.scroll", h("table", h("thead", h("tr", columns.map(head))), h("tbody", page.map(line))))
    : empty(rows.length ? "Nothing matches." : none)));

  // The page places this box, if it gave the text of a row to search.
  const search = h("input", { type: "search", placeholder: "Filter (press /)", "aria-label": "Filter", oninput: restart });

  function sort(column) {
    descending = column === sortBy ? !descending : !column.cell;
    sortBy = column;
    restart();
  }

  function restart() {
    list.rewind();
    draw();
  }

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const kept = rows.filter((row) => !wanted || text(row).toLowerCase().includes(wanted));
    if (sortBy) kept.sort((a, b) => compare(sortBy.value(a), sortBy.value(b)) * (descending ? -1 : 1));
    list.show(kept);
  }

  function show(all) {
    const next = JSON.stringify(all);
    rows = all;
    if (next !== shown) draw();
    shown = next;
    return list.node;
  }

  return { node: list.node, search, show };
}

const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
