// The webhooks of the node that serves this page, and whether their servers take what is sent.
import { count, duration } from "../model/format.js";
import { nameCell, unlessZero, uriCell, withRemark } from "../parts/cells.js";
import { badge } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { Table } from "../parts/table.js";
import { deadLettersLink } from "./queues.js";

/**
 * An item of spillway.webhook.list.
 * @typedef {object} Webhook
 * @property {string} stream
 * @property {string} queue
 * @property {string} host
 * @property {boolean} joined
 * @property {number} in_flight
 * @property {number} delivered
 * @property {number} failed
 * @property {number} dead
 * @property {number} paused_ms
 * @property {string | null} last_error
 */

/** @param {Webhook} webhook */
function stateCell({ joined, paused_ms: pause, last_error: error }) {
  if (joined && !error) return badge("good", "working");
  const paused = pause > 0 ? `, paused for ${duration(pause)}` : "";
  return withRemark(
    badge("bad", joined ? `failing${paused}` : "not joined"),
    nameCell(error ?? ""),
  );
}

/** It is hidden in a realm without webhooks. @param {import("../main.js").Context} context */
export function webhookCard({ session, signal }) {
  /** @type {Table<Webhook>} */
  const table = new Table((row) => JSON.stringify([row.stream, row.queue]), "", [
    { title: "Queue", kind: "text", cell: (row) => nameCell(row.queue) },
    { title: "Stream", kind: "text", cell: (row) => nameCell(row.stream) },
    { title: "Server", kind: "text", cell: (row) => uriCell(row.host) },
    { title: "State", kind: "text", cell: stateCell },
    { title: "In flight", kind: "number", cell: (row) => count(row.in_flight) },
    { title: "Delivered", kind: "number", cell: (row) => count(row.delivered) },
    { title: "Failed", kind: "number", cell: (row) => unlessZero(row.failed) },
    { title: "Given up", kind: "number", cell: (row) => unlessZero(row.dead) },
    { title: "Actions", kind: "actions", cell: (row) => deadLettersLink(row) },
  ]);
  const list = listCard({ title: "Webhooks", table: table.element }, signal, async () => {
    const rows = await session.ask("spillway.webhook.list").finally(() => {
      list.element.hidden = false;
    });
    table.show(rows);
    list.element.hidden = rows.length === 0;
    return "The counts are of this node's requests since it started.";
  });
  list.element.hidden = true;
  return list.element;
}
