// The sessions that have ended and why, the newest first.
import { duration, moment, tally } from "../model/format.js";
import { tellingAuthid } from "../model/names.js";
import {
  droppedCell,
  nameCell,
  originCell,
  sessionCell,
  unlessZero,
  uriCell,
  withRemark,
} from "../parts/cells.js";
import { badge, span } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { Table } from "../parts/table.js";

/**
 * An item of spillway.session.history. The counts are null if its node has died.
 * @typedef {object} Ended
 * @property {number} session
 * @property {string | null} authid
 * @property {string} authrole
 * @property {string | null} peer
 * @property {string | null} node
 * @property {number | null} joined_ms
 * @property {number} ended_ms
 * @property {string} reason
 * @property {string | null} message
 * @property {boolean} parked
 * @property {number | null} received
 * @property {number | null} sent
 * @property {number | null} dropped
 * @property {number | null} unconfirmed
 */

/** @param {Ended} row */
function reasonCell({ reason, message, parked }) {
  const why = span("", uriCell(reason), ...(parked ? [" ", badge("plain", "parked")] : []));
  return withRemark(why, nameCell(message ?? ""));
}

/** @param {import("../main.js").Context} context @param {import("./sessions.js").Search} search */
export function endedCard({ session, signal }, { query, inputs }) {
  /** @type {Table<Ended>} */
  const table = new Table((row) => row.session, "The router remembers no such session.", [
    {
      title: "Session",
      kind: "text",
      cell: (row) => sessionCell(row.session, tellingAuthid(row.session, row.authid)),
    },
    {
      title: "Address and role",
      kind: "text",
      cell: (row) => originCell(row.peer, row.authrole, row.node),
    },
    {
      title: "Ended",
      cell: ({ joined_ms: joined, ended_ms: ended }) =>
        withRemark(moment(ended), joined === null ? "" : `after ${duration(ended - joined)}`),
    },
    { title: "Reason", kind: "text", cell: reasonCell },
    { title: "Messages from it", kind: "number", cell: (row) => unlessZero(row.received) },
    { title: "Events to it", kind: "number", cell: (row) => unlessZero(row.sent) },
    { title: "Unconfirmed", kind: "number", cell: (row) => unlessZero(row.unconfirmed) },
    { title: "Dropped", kind: "number", cell: (row) => droppedCell(row.dropped) },
  ]);
  return listCard({ title: "Ended sessions", table: table.element, inputs }, signal, async () => {
    const rows = await session.ask("spillway.session.history", query());
    table.show(rows);
    return tally(rows.length, "ended session", query().limit);
  }).element;
}
