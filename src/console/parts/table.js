// A table that is updated in place, so that a button keeps the focus while its row changes rank.
// Where it does not fit its card, each row becomes a list of titled cells.
import { box, element, fill, span } from "./dom.js";

/**
 * A cell that looks as before is kept, with its handlers: those may rely only on the row's key.
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Node | string} cell
 * @property {"number" | "text" | "wide" | "actions"} [kind] `text` may wrap, and `wide` also takes the spare room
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

  /**
   * @param {(row: Row, rank: number) => unknown} keyOf
   * @param {string} whenEmpty
   * @param {Column<Row>[]} columns
   */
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
    let width = 0;
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === width) return;
      width = contentRect.width;
      // It changes the height, which the observer's own callback must not do.
      requestAnimationFrame(() => {
        this.#table.classList.remove("stacked");
        this.#stackIfTooWide();
      });
    }).observe(this.element);
  }

  /** @param {Row[]} rows */
  show(rows) {
    const before = this.#rows;
    this.#rows = new Map();
    for (const [rank, row] of rows.entries()) {
      const key = this.#keyOf(row, rank);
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
    this.#stackIfTooWide();
  }

  // Only a change of width undoes it, so that the page does not jump as figures change.
  #stackIfTooWide() {
    if (this.element.scrollWidth > this.element.clientWidth) this.#table.classList.add("stacked");
  }

  #newLine() {
    return element(
      "tr",
      {},
      ...this.#columns.map(({ title, kind = "" }) =>
        element("td", { class: kind, "data-title": title }),
      ),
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
