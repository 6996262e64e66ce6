// Streams, their webhooks and their queues; or, where the address names a queue, its dead letters.
import { count } from "../model/format.js";
import { nameCell, patternCell } from "../parts/cells.js";
import { listCard } from "../parts/list_card.js";
import { Table } from "../parts/table.js";
import { deadLetters } from "./dead_letters.js";
import { queueCard } from "./queues.js";
import { webhookCard } from "./webhooks.js";

// A stream has no more queues than this.
const MOST_QUEUES = 1024;

/**
 * An item of spillway.stream.list.
 * @typedef {object} Stream
 * @property {string} stream
 * @property {string} topic
 * @property {string} match
 * @property {number} first_sequence
 * @property {number} current_sequence
 * @property {number} total_queues
 * @property {Omit<import("./queues.js").Queue, "stream">[]} queues
 */

/** @type {import("../main.js").View} */
export function streams(context) {
  const { session, parameters, signal } = context;
  const [named, queue] = [parameters.get("stream"), parameters.get("queue")];
  if (named && queue) return deadLetters(context, { stream: named, queue });

  /** @type {Table<Stream>} */
  const table = new Table(
    (row) => row.stream,
    "This realm has no streams. A [[realm.stream]] table in the configuration makes one.",
    [
      { title: "Stream", kind: "text", cell: (row) => nameCell(row.stream) },
      { title: "Topics", kind: "text", cell: (row) => patternCell(row.topic, row.match) },
      {
        title: "Events held",
        kind: "number",
        cell: (row) => count(row.current_sequence + 1 - row.first_sequence),
      },
      { title: "Last sequence", kind: "number", cell: (row) => count(row.current_sequence) },
      { title: "Queues", kind: "number", cell: (row) => count(row.total_queues) },
    ],
  );
  const queues = queueCard();
  const list = listCard({ title: "Streams", table: table.element }, signal, async () => {
    /** @type {Stream[]} */
    const all = await session.ask("spillway.stream.list", { limit: MOST_QUEUES });
    table.show(all);
    queues.element.hidden = all.length === 0;
    queues.show(all.flatMap(({ stream, queues: own }) => own.map((one) => ({ ...one, stream }))));
    return "";
  });
  return [list.element, webhookCard(context), queues.element];
}
