// Every session, the largest backlog first: those that are connected, and then the parked ones.
import { backlogTable } from "./backlogs.js";
import { box, card, element, fill, select } from "../parts/dom.js";
import { plural } from "../model/format.js";
import { explain, isError, Notice } from "../parts/messages.js";
import { parkedCard } from "./parked.js";
import { poll } from "../parts/poll.js";

/** @type {import("../main.js").View} */
export function sessions(context) {
  const { session, names, signal } = context;
  const search = element("input", {
    type: "search",
    inputmode: "numeric",
    placeholder: "Session id",
    "aria-label": "Session id",
  });
  const limit = select(
    { 50: "First 50", 200: "First 200", 1000: "First 1,000" },
    { "aria-label": "Rows" },
  );
  const notice = new Notice();
  const foot = box("foot");
  const table = backlogTable(context, {
    whenEmpty: "No session has that id.",
    detailed: true,
    onChange: () => hurry(),
  });

  /** @returns {Promise<import("./backlogs.js").Backlog[]>} */
  const fetchRows = async () => {
    const wanted = search.value.trim();
    if (wanted === "")
      return session.ask("spillway.session.slowest", { limit: Number(limit.value) });
    if (!/^\d+$/.test(wanted) || !Number.isSafeInteger(Number(wanted))) return [];
    try {
      return [await session.ask("spillway.session.backlog", { session: Number(wanted) })];
    } catch (error) {
      if (isError(error, "wamp.error.no_such_session")) return [];
      throw error;
    }
  };
  const hurry = poll(signal, notice, async () => {
    const rows = await fetchRows();
    await table.show(rows);
    const cut =
      rows.length === Number(limit.value) ? " There may be more, with less or nothing queued." : "";
    fill(
      foot,
      names.refusal
        ? `Only ids are shown. ${explain(names.refusal)}`
        : `${plural(rows.length, "session")}.${cut}`,
    );
  });
  search.oninput = limit.onchange = hurry;
  return [
    card("Sessions by backlog", [search, limit], notice.element, table.element, foot),
    parkedCard(context),
  ];
}
