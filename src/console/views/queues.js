// The queues of all streams, a page at a time.
import { count } from "../model/format.js";
import { bindToAddress, keepInAddress, linkTo, readAddress } from "../parts/address.js";
import { nameCell, patternCell } from "../parts/cells.js";
import { badge, box, card, element, fill, searchBox, select, span } from "../parts/dom.js";
import { pager } from "../parts/pager.js";
import { Table } from "../parts/table.js";

const PAGE_SIZE = 50;

/**
 * @typedef {object} Queue
 * @property {string} stream
 * @property {string} queue
 * @property {string | null} topic its filter, if it has one
 * @property {string | null} match
 * @property {number} pending
 * @property {number} in_flight
 * @property {number} dead
 */

/** @param {import("../model/dead_letters.js").QueueName} name */
export const deadLettersLink = ({ stream, queue }) =>
  element(
    "a",
    { href: linkTo("streams", { stream, queue }), "aria-label": `Dead letters of ${queue}` },
    "Dead letters",
  );

/** @returns {Table<Queue>} */
function queueTable() {
  return new Table((row) => JSON.stringify([row.stream, row.queue]), "There is no such queue.", [
    { title: "Queue", kind: "text", cell: (row) => nameCell(row.queue) },
    { title: "Stream", kind: "text", cell: (row) => nameCell(row.stream) },
    {
      title: "Takes",
      kind: "text",
      cell: ({ topic, match }) =>
        match ? patternCell(topic ?? "", match) : span("muted", "the whole stream"),
    },
    { title: "Pending", kind: "number", cell: (row) => count(row.pending) },
    { title: "In flight", kind: "number", cell: (row) => count(row.in_flight) },
    {
      title: "Dead",
      kind: "number",
      cell: (row) => (row.dead > 0 ? badge("bad", count(row.dead)) : "0"),
    },
    { title: "Actions", kind: "actions", cell: (row) => deadLettersLink(row) },
  ]);
}

export function queueCard() {
  const search = searchBox("Filter queues");
  const which = select({ all: "All queues", dead: "With dead letters" }, { "aria-label": "Show" });
  bindToAddress(search, "find");
  bindToAddress(which, "show");
  const [table, foot] = [queueTable(), box("foot")];
  /** @type {Queue[]} */
  let all = [];
  let page = Math.max(1, parseInt(readAddress().parameters.get("page") ?? "") || 1);

  const draw = () => {
    const text = search.value.trim();
    const found = all.filter(
      ({ stream, queue, dead }) =>
        (queue.includes(text) || stream.includes(text)) && (which.value === "all" || dead > 0),
    );
    const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
    page = Math.min(page, pages);
    const first = (page - 1) * PAGE_SIZE;
    const rows = found.slice(first, first + PAGE_SIZE);
    table.show(rows);
    buttons.show(page > 1, page < pages);
    const range = `Queues ${count(first + 1)} to ${count(first + rows.length)} of ${count(found.length)}.`;
    fill(foot, ...(pages > 1 ? [range] : []));
  };
  const turnTo = (/** @type {number} */ wanted) => {
    page = wanted;
    keepInAddress({ page: page > 1 ? String(page) : "" });
    draw();
  };
  const buttons = pager((step) => turnTo(page + step));
  search.oninput = which.oninput = () => turnTo(1);

  const made = card("Queues", [search, which, buttons.element], table.element, foot);
  made.hidden = true;
  return {
    element: made,
    /** @param {Queue[]} queues */
    show(queues) {
      all = queues;
      draw();
    },
  };
}
