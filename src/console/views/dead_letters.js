// The dead letters of one queue, a page at a time, to requeue or discard.
import { DeadLetterPage } from "../model/dead_letters.js";
import { count, moment } from "../model/format.js";
import { keepInAddress, linkTo } from "../parts/address.js";
import { payloadCell, uriCell } from "../parts/cells.js";
import { button, element, span } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { dialog, report } from "../parts/messages.js";
import { pager } from "../parts/pager.js";
import { Table } from "../parts/table.js";

/** @typedef {import("../model/dead_letters.js").Letter} Letter */

/** @param {(verb: "requeue" | "discard", sequence: number) => void} settle @returns {Table<Letter>} */
function letterTable(settle) {
  /** @param {number} sequence */
  const discard = async (sequence) => {
    const warning = "This queue will never deliver it. The stream keeps it.";
    if (await dialog(`Discard event ${sequence}?`, warning, "Discard")) settle("discard", sequence);
  };
  /** @param {Letter} letter */
  const actionCell = ({ sequence, outcome }) =>
    outcome
      ? element("span", { class: "muted row end", role: "status" }, outcome)
      : span(
          "row end",
          button("Requeue", () => settle("requeue", sequence), {
            "aria-label": `Requeue ${sequence}`,
          }),
          button("Discard", () => discard(sequence), { "aria-label": `Discard ${sequence}` }),
        );
  return new Table((row) => row.sequence, "There are no dead letters here.", [
    { title: "Sequence", kind: "number", cell: (row) => String(row.sequence) },
    { title: "Stored", cell: (row) => moment(row.time_ms) },
    { title: "Topic", kind: "text", cell: (row) => uriCell(row.topic) },
    { title: "Attempts", kind: "number", cell: (row) => count(row.attempt) },
    { title: "Payload", kind: "wide", cell: (row) => payloadCell(row.text) },
    { title: "Actions", kind: "actions", cell: actionCell },
  ]);
}

/**
 * @param {import("../main.js").Context} context
 * @param {import("../model/dead_letters.js").QueueName} name
 */
export function deadLetters({ session, parameters, signal }, name) {
  let after = Math.max(0, parseInt(parameters.get("after") ?? "") || 0);
  let page = new DeadLetterPage(session, name, after);
  /** Where the pages before this one began. @type {number[]} */
  const earlier = [];

  const draw = () => {
    table.show(page.letters);
    buttons.show(after > 0, page.hasMore);
  };
  const table = letterTable(async (verb, sequence) => {
    const settled = page.settle(verb, sequence);
    draw();
    await report(settled);
    draw();
    list.hurry();
  });
  const buttons = pager((step) => {
    if (step > 0) earlier.push(after);
    after = (step > 0 ? page.letters.at(-1)?.sequence : earlier.pop()) ?? 0;
    page = new DeadLetterPage(session, name, after);
    keepInAddress({ after: after > 0 ? String(after) : "" });
    buttons.show(after > 0, false);
    list.hurry();
  });

  const controls = [buttons.element];
  const spec = { title: `Dead letters of ${name.queue}`, table: table.element, controls };
  const list = listCard(spec, signal, async () => {
    const asked = page;
    await asked.refresh();
    if (asked === page) draw();
    const more = page.hasMore ? " The next page has more." : "";
    return `The oldest come first. They are events of the stream ${name.stream}.${more}`;
  });
  const back = element("a", { href: linkTo("streams") }, "← All streams and queues");
  return [element("p", {}, back), list.element];
}
