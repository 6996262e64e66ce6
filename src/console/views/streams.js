// Streams, their queues, and the dead letters of one queue.
import { badge, box, button, card, clipped, code, fill, span } from "../parts/dom.js";
import { clock, count, payloadText } from "../model/format.js";
import { dialog, Notice, report } from "../parts/messages.js";
import { poll } from "../parts/poll.js";
import { Table } from "../parts/table.js";

const LETTERS_SHOWN = 50;

/**
 * @typedef {{stream: string, queue: string}} QueueName
 * @typedef {QueueName & {pending: number, in_flight: number, dead: number}} Queue
 * @typedef {{stream: string, topic: string, match: string, first_sequence: number, current_sequence: number, total_queues: number, queues: Queue[]}} Stream
 * @typedef {import("../wamp/session.js").Payload & {sequence: number, topic: string, time_ms: number, attempt: number}} Letter
 */

/** @type {import("../main.js").View} */
export function streams({ session, signal }) {
  const notice = new Notice();
  const foot = box("foot");
  const letters = box("");
  let lettersOpen = new AbortController();
  signal.addEventListener("abort", () => lettersOpen.abort());

  /** @param {QueueName} name */
  const openLetters = ({ stream, queue }) => {
    lettersOpen.abort();
    lettersOpen = new AbortController();
    const made = deadLetters(session, { stream, queue }, lettersOpen.signal, hurry);
    letters.replaceChildren(made);
    made.tabIndex = -1;
    made.focus();
  };

  /** @type {Table<Stream>} */
  const streamTable = new Table(
    (row) => row.stream,
    "This realm has no streams. A [[realm.stream]] table in the configuration makes one.",
    [
      { title: "Stream", cell: (row) => clipped(row.stream) },
      { title: "Topics", cell: (row) => span("row", code(row.topic), badge("plain", row.match)) },
      {
        title: "Events held",
        kind: "number",
        cell: (row) => count(row.current_sequence + 1 - row.first_sequence),
      },
      { title: "Last sequence", kind: "number", cell: (row) => count(row.current_sequence) },
      { title: "Queues", kind: "number", cell: (row) => count(row.total_queues) },
    ],
  );
  /** @type {Table<Queue>} */
  const queueTable = new Table(
    (row) => JSON.stringify([row.stream, row.queue]),
    "No stream has a queue.",
    [
      { title: "Queue", cell: (row) => clipped(row.queue) },
      { title: "Stream", cell: (row) => clipped(row.stream) },
      { title: "Pending", kind: "number", cell: (row) => count(row.pending) },
      { title: "In flight", kind: "number", cell: (row) => count(row.in_flight) },
      {
        title: "Dead",
        kind: "number",
        cell: (row) => (row.dead > 0 ? badge("bad", count(row.dead)) : "0"),
      },
      {
        title: "Actions",
        kind: "actions",
        cell: (row) =>
          span(
            "row end",
            button("Dead letters", () => openLetters(row), {
              "aria-label": `Dead letters of ${row.queue}`,
            }),
          ),
      },
    ],
  );
  const queueCard = card("Queues", [], queueTable.element, foot);
  queueCard.hidden = true;

  const hurry = poll(signal, notice, async () => {
    /** @type {Stream[]} */
    const all = await session.ask("spillway.stream.list");
    const queues = all.flatMap(({ stream, queues: own }) =>
      own.map((queue) => ({ ...queue, stream })),
    );
    streamTable.show(all);
    queueTable.show(queues);
    queueCard.hidden = all.length === 0;
    const total = all.reduce((sum, stream) => sum + stream.total_queues, 0);
    fill(
      foot,
      ...(total > queues.length ? [`${count(queues.length)} of ${count(total)} queues.`] : []),
    );
  });
  return [card("Streams", [], notice.element, streamTable.element), queueCard, letters];
}

/**
 * @param {import("../wamp/session.js").Session} session
 * @param {QueueName} name
 * @param {AbortSignal} signal
 * @param {() => void} onChange
 */
function deadLetters(session, name, signal, onChange) {
  const notice = new Notice();
  const foot = box("foot");

  /** @param {string} procedure @param {number} sequence @param {string} success */
  const settle = async (procedure, sequence, success) => {
    const settled = session.ask(procedure, { ...name, sequence }).then((wasDead) => {
      if (wasDead === false) throw new Error(`Event ${sequence} is no longer a dead letter.`);
    });
    await report(settled, success);
    hurry();
    onChange();
  };
  /** @param {number} sequence */
  const requeue = (sequence) =>
    settle("spillway.queue.requeue", sequence, `Requeued event ${sequence}.`);
  /** @param {number} sequence */
  const discard = async (sequence) => {
    if (
      !(await dialog(
        `Discard event ${sequence}?`,
        "This queue will never deliver it. The stream keeps it.",
        "Discard",
      ))
    )
      return;
    await settle("spillway.queue.discard", sequence, `Discarded event ${sequence}.`);
  };

  /** @type {Table<Letter>} */
  const table = new Table((row) => row.sequence, "This queue has no dead letters.", [
    { title: "Sequence", kind: "number", cell: (row) => String(row.sequence) },
    {
      title: "Stored",
      cell: (row) => `${new Date(row.time_ms).toLocaleDateString()} ${clock(row.time_ms)}`,
    },
    { title: "Topic", cell: (row) => code(row.topic) },
    { title: "Attempts", kind: "number", cell: (row) => count(row.attempt) },
    { title: "Payload", kind: "wrap", cell: (row) => code(payloadText(row)) },
    {
      title: "Actions",
      kind: "actions",
      cell: ({ sequence }) =>
        span(
          "row end",
          button("Requeue", () => requeue(sequence), { "aria-label": `Requeue ${sequence}` }),
          button("Discard", () => discard(sequence), { "aria-label": `Discard ${sequence}` }),
        ),
    },
  ]);
  const hurry = poll(signal, notice, async () => {
    /** @type {Letter[]} */
    const rows = await session.ask("spillway.queue.dead", { ...name, limit: LETTERS_SHOWN });
    table.show(rows);
    fill(foot, ...(rows.length === LETTERS_SHOWN ? [`The oldest ${LETTERS_SHOWN}.`] : []));
  });
  return card(`Dead letters of ${name.queue}`, [], notice.element, table.element, foot);
}
