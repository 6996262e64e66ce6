// Who fell behind, and how that ended, from the router's own history.
import { duration, moment, tally } from "../model/format.js";
import { tellingAuthid } from "../model/names.js";
import { droppedCell, sessionCell } from "../parts/cells.js";
import { badge, span } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { Table } from "../parts/table.js";

/**
 * An item of spillway.session.slow_history.
 * @typedef {object} Episode
 * @property {number} session
 * @property {string | null} authid
 * @property {number} began_ms
 * @property {number} duration_ms
 * @property {string} cause
 * @property {string} limit
 * @property {"recovered" | "evicted" | "left" | "parked" | null} outcome null while it lasts
 * @property {number | null} dropped
 */

const OUTCOMES = { recovered: "Caught up", evicted: "Evicted", left: "Left", parked: "Parked" };

/** @param {Episode} episode */
function outcomeCell({ outcome, duration_ms: length }) {
  if (!outcome) return span("ink warn", `Behind for ${duration(length)}`);
  return `${OUTCOMES[outcome]} after ${duration(length)}`;
}

/**
 * @param {import("../main.js").Context} context
 * @param {import("./sessions.js").Search} search
 * @param {HTMLElement[]} [controls]
 */
export function episodeCard({ session, signal }, { query, inputs }, controls = []) {
  /** @type {Table<Episode>} */
  const table = new Table(
    (row, rank) => `${rank} ${row.session}`,
    "The router remembers no such session that fell behind.",
    [
      {
        title: "Session",
        kind: "text",
        cell: (row) => sessionCell(row.session, tellingAuthid(row.session, row.authid)),
      },
      { title: "Since", cell: (row) => moment(row.began_ms) },
      {
        title: "Cause",
        cell: ({ cause }) =>
          cause === "transport" ? badge("bad", "slow") : badge("warn", "burst"),
      },
      { title: "Limit", cell: (row) => row.limit },
      { title: "Outcome", cell: outcomeCell },
      {
        title: "Dropped",
        kind: "number",
        cell: ({ outcome, dropped }) =>
          outcome ? droppedCell(dropped) : span("muted", "known at its end"),
      },
    ],
  );
  const spec = { title: "Who fell behind", table: table.element, controls, inputs };
  return listCard(spec, signal, async () => {
    const rows = await session.ask("spillway.session.slow_history", query());
    table.show(rows);
    return tally(rows.length, "episode", query().limit);
  }).element;
}
