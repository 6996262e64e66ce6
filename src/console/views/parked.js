// The sessions that have lost their connection and may resume, the largest backlog first.
import { droppedCell, unlessZero } from "./backlogs.js";
import { box, card, clipped, element, fill, span } from "../parts/dom.js";
import { bytes, count, duration, plural } from "../model/format.js";
import { Notice } from "../parts/messages.js";
import { poll } from "../parts/poll.js";
import { Table } from "../parts/table.js";

const PARKED_SHOWN = 50;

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

/** @returns {Table<Parked & {rank: number}>} */
function parkedTable() {
  // A login may have several and they have no id, so a row's key is its rank.
  return new Table((row) => row.rank, "No such session is parked.", [
    {
      title: "Authid",
      cell: ({ authid }) => (authid ? clipped(authid) : span("muted", "anonymous")),
    },
    { title: "Role", cell: ({ authrole }) => clipped(authrole) },
    { title: "Parked for", kind: "number", cell: (row) => duration(row.parked_ms) },
    { title: "Backlog", kind: "number", cell: (row) => unlessZero(row.queued_bytes, bytes) },
    { title: "Events", kind: "number", cell: (row) => unlessZero(row.queued_events, count) },
    { title: "Dropped", kind: "number", cell: (row) => droppedCell(row.dropped) },
  ]);
}

/**
 * It polls by itself, so that a login without the right loses only this card.
 * @param {import("../main.js").Context} context
 */
export function parkedCard({ session, signal }) {
  const search = element("input", {
    type: "search",
    placeholder: "Authid",
    "aria-label": "Authid of a parked session",
  });
  const notice = new Notice();
  const table = parkedTable();
  const foot = box("foot");

  search.oninput = poll(signal, notice, async () => {
    const authid = search.value;
    /** @type {Parked[]} */
    const rows = await session.ask("spillway.session.parked", {
      ...(authid === "" ? {} : { authid }),
      limit: PARKED_SHOWN,
    });
    table.show(rows.map((row, rank) => ({ ...row, rank })));
    const cut = rows.length === PARKED_SHOWN ? " There may be more, with no more queued." : "";
    fill(foot, ...(rows.length === 0 ? [] : [`${plural(rows.length, "parked session")}.${cut}`]));
  });
  return card("Parked sessions", [search], notice.element, table.element, foot);
}
