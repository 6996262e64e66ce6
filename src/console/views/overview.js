// The first screen: the verdict, the totals, who is or was behind, and who sends the most.
import { needsAttention } from "../model/trends.js";
import { judge, staleVerdict } from "../model/verdict.js";
import { linkTo } from "../parts/address.js";
import { element, fill } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { explain } from "../wamp/errors.js";
import { backlogTable } from "./backlogs.js";
import { clusterWarning } from "./cluster.js";
import { episodeCard } from "./episodes.js";
import { totals } from "./totals.js";

const BACKLOGS_JUDGED = 50;
const BACKLOGS_SHOWN = 6;
const SENDERS_SHOWN = 5;
const EPISODES_SHOWN = 8;
const SIGNS = { good: "✓", warn: "~", bad: "!", plain: "?" };

/**
 * @typedef {import("../main.js").Context} Context
 * @typedef {import("../model/verdict.js").Verdict} Verdict
 */

/** @param {string} text @param {Record<string, string>} [values] */
const sessionsLink = (text, values) => element("a", { href: linkTo("sessions", values) }, text);

/** @type {import("../main.js").View} */
export function overview(context) {
  const verdict = verdictBanner(context);
  const newest = { query: () => ({ limit: EPISODES_SHOWN }), inputs: [] };
  return [
    verdict.element,
    clusterWarning(context),
    scopeOfTotals(context),
    ...totals(context),
    backlogCard(context, verdict.show),
    episodeCard(context, newest, [sessionsLink("Search them all")]),
    senderCard(context),
  ];
}

/** In a cluster the verdict covers every node, and the totals do not. @param {Context} context */
function scopeOfTotals({ session, names }) {
  const note = element("p", { class: "muted", hidden: "" });
  void names.learn([session.id]).then(() => {
    const node = names.get(session.id)?.node;
    note.hidden = !node || node === "local";
    fill(note, `The totals and charts are those of node ${node}. The tables cover all nodes.`);
  });
  return note;
}

/** It shows the last verdict, unless the router has gone silent since. @param {Context} context */
function verdictBanner({ monitor, signal }) {
  const sign = element("span", { class: "sign", "aria-hidden": "true" });
  const [headline, detail] = [element("h1", { "aria-live": "polite" }), element("p")];
  const banner = element("section", { "aria-label": "Verdict" }, sign, headline, detail);
  /** @type {Verdict} */
  let last = {
    tone: "plain",
    headline: "Looking at the backlogs",
    detail: "The router has not answered yet.",
  };
  const draw = () => {
    const verdict = monitor.staleMs ? staleVerdict(monitor.staleMs) : last;
    banner.className = `verdict ${verdict.tone}`;
    fill(sign, SIGNS[verdict.tone]);
    fill(headline, verdict.headline);
    fill(detail, verdict.detail);
  };
  draw();
  monitor.addEventListener("change", draw, { signal });
  const show = (/** @type {Verdict} */ verdict) => {
    last = verdict;
    draw();
  };
  return { element: banner, show };
}

/** @param {Context} context @param {(verdict: Verdict) => void} showVerdict */
function backlogCard(context, showVerdict) {
  const { session, names, monitor, trends, signal } = context;
  const table = backlogTable(context, {
    whenEmpty: "No connected session has a backlog.",
    columns: ["state", "backlog", "oldest", "unconfirmed", "dropped", "policy"],
    onChange: () => list.hurry(),
  });
  const controls = [sessionsLink("All sessions")];
  const spec = { title: "Largest backlogs", table: table.element, controls };
  const list = listCard(spec, signal, async () => {
    const largest = await session
      .ask("spillway.session.slowest", { limit: BACKLOGS_JUDGED })
      .catch((error) => {
        showVerdict({
          tone: "plain",
          headline: "The backlogs are unknown",
          detail: explain(error),
        });
        throw error;
      });
    const backlogs = trends.assess(largest, performance.now());
    const notable = backlogs.filter(needsAttention);
    await names.learn(notable.map((backlog) => backlog.session));
    await table.show(notable.slice(0, BACKLOGS_SHOWN));
    const { stats } = monitor;
    showVerdict(
      judge({
        backlogs,
        nameOf: (id) => names.text(id),
        blocked: stats && Math.max(stats.backlogs.transport, stats.stalled_sessions),
        parked: stats?.parked_sessions,
        dropped: monitor.recentlyDropped,
      }),
    );
    return "";
  });
  return list.element;
}

/** @param {Context} context */
function senderCard(context) {
  const { session, trends, signal } = context;
  const table = backlogTable(context, {
    whenEmpty: "No other session is sending.",
    columns: ["state", "sends", "held"],
    onChange: () => list.hurry(),
  });
  const controls = [sessionsLink("All senders", { by: "received" })];
  const spec = { title: "Busiest senders", table: table.element, controls };
  const list = listCard(spec, signal, async () => {
    /** @type {import("../model/trends.js").Backlog[]} */
    const busiest = await session.ask("spillway.session.slowest", {
      by: "received",
      limit: SENDERS_SHOWN + 1, // the console itself may be one of them
    });
    const others = busiest.filter(
      (one) => !session.isOwn(one.session) && (one.received_per_s > 0 || one.throttled),
    );
    await table.show(trends.assess(others.slice(0, SENDERS_SHOWN), performance.now()));
    return "";
  });
  return list.element;
}
