// A table that is updated in place, so that a button keeps the focus while its row changes rank.
import { box, element, fill, span } from "./dom.js";

/**
 * A cell that looks as before is kept, with its handlers: those may rely only on the row's key.
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Node | string} cell
 * @property {"number" | "wrap" | "actions"} [kind]
 */

/** @template Row */
export class Table {
  #body = element("tbody");
  #table;
  #empty;
  #columns;
  #keyOf;
  /** @type {Map<unknown, HTMLTableRowElement>} */
  #rows = new Map();

  /** @param {(row: Row) => unknown} keyOf @param {string} whenEmpty @param {Column<Row>[]} columns */
  constructor(keyOf, whenEmpty, columns) {
    this.#keyOf = keyOf;
    this.#columns = columns;
    const titles = columns.map(({ title, kind = "" }) =>
      element(
        "th",
        { scope: "col", class: kind },
        kind === "actions" ? span("unseen", title) : title,
      ),
    );
    const head = element("thead", {}, element("tr", {}, ...titles));
    this.#table = element("table", { hidden: "" }, head, this.#body);
    this.#empty = element("p", { class: "empty", hidden: "" }, whenEmpty);
    this.element = box("scroll", this.#table, this.#empty);
  }

  /** @param {Row[]} rows */
  show(rows) {
    const before = this.#rows;
    this.#rows = new Map();
    for (const row of rows) {
      const key = this.#keyOf(row);
      const line = before.get(key) ?? this.#newLine();
      this.#columns.forEach((column, index) => fill(line.cells[index], column.cell(row)));
      this.#rows.set(key, line);
    }
    for (const [key, line] of before) {
      if (!this.#rows.has(key)) line.remove();
    }
    this.#arrange();
    this.#table.hidden = rows.length === 0;
    this.#empty.hidden = rows.length > 0;
  }

  #newLine() {
    return element(
      "tr",
      {},
      ...this.#columns.map(({ kind = "" }) => element("td", { class: kind })),
    );
  }

  // An element that is moved loses the focus, so the other rows move around the one that has it.
  #arrange() {
    let next = this.#body.firstElementChild;
    for (const line of this.#rows.values()) {
      if (line === next || line.contains(document.activeElement)) next = line.nextElementSibling;
      else this.#body.insertBefore(line, next);
    }
  }
}
