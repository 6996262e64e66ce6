// The sessions that have lost their connection and may resume, the largest backlog first.
import { bytes, duration, tally } from "../model/format.js";
import { droppedCell, nameCell, unlessZero } from "../parts/cells.js";
import { span } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { Table } from "../parts/table.js";

/**
 * An item of spillway.session.parked.
 * @typedef {object} Parked
 * @property {string | null} authid
 * @property {string} authrole
 * @property {number} parked_ms
 * @property {number} queued_events
 * @property {number} queued_bytes
 * @property {number} dropped
 */

/** @param {import("../main.js").Context} context @param {import("./sessions.js").Search} search */
export function parkedCard({ session, signal }, { query, inputs }) {
  // They have no id, and a login may have several, so a row is known by its rank and its authid.
  /** @type {Table<Parked>} */
  const table = new Table((row, rank) => `${rank} ${row.authid}`, "No such session is parked.", [
    {
      title: "Authid",
      kind: "text",
      cell: ({ authid }) => (authid ? nameCell(authid) : span("muted", "anonymous")),
    },
    { title: "Role", kind: "text", cell: ({ authrole }) => nameCell(authrole) },
    { title: "Parked for", kind: "number", cell: (row) => duration(row.parked_ms) },
    { title: "Backlog", kind: "number", cell: (row) => unlessZero(row.queued_bytes, bytes) },
    { title: "Events", kind: "number", cell: (row) => unlessZero(row.queued_events) },
    { title: "Dropped", kind: "number", cell: (row) => droppedCell(row.dropped) },
  ]);
  return listCard({ title: "Parked sessions", table: table.element, inputs }, signal, async () => {
    const rows = await session.ask("spillway.session.parked", query());
    table.show(rows);
    return tally(rows.length, "parked session", query().limit);
  }).element;
}
