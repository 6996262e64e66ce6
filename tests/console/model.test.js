// The logic behind the tail, the dead letters, payloads and the nodes. It needs no browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";

import { DeadLetterPage } from "../../src/console/model/dead_letters.js";
import { troubleOf } from "../../src/console/model/nodes.js";
import { ENTRIES_KEPT, Tail } from "../../src/console/model/tail.js";
import { WampError } from "../../src/console/wamp/errors.js";
import { itemsOf, membersOf } from "../../src/console/wamp/json_text.js";
import { payloadAt, typedPayload } from "../../src/console/wamp/payload.js";

test("JSON is taken apart with each value's text as it was", () => {
  const items = ["20.00", '"a,]\\"\\\\"', '{"b": [1, {}], "c:": "}"}', "[]", '""', "1e999"];
  assert.deepEqual(itemsOf(` [ ${items.join(" ,\n")} ] `), items);
  assert.deepEqual(itemsOf("[ ]"), []);
  const members = membersOf('{"\\u0061": 1.0, "__proto__": {"x": 2}}');
  assert.deepEqual([...members.keys()], ["a", "__proto__"]);
  assert.deepEqual([...members.values()], ["1.0", '{"x": 2}']);
  assert.deepEqual(payloadAt("[36,1,2,{},[1.50]]", 4), { args: "[1.50]", kwargs: "{}" });
});

test("what is typed is kept as it is, or refused with the cause", () => {
  const typed = { args: '[20.00,  "a  b"]', kwargs: '{"constructor":1}' };
  assert.deepEqual(typedPayload(` ${typed.args}\n`, typed.kwargs), typed);
  assert.deepEqual(typedPayload(" ", ""), { args: "[]", kwargs: "{}" });
  assert.throws(() => typedPayload("[1],[2]", ""), /Arguments are not JSON/);
  assert.throws(() => typedPayload("", "null"), /Keyword arguments must be a JSON object/);
});

async function startTail(refusedTopic) {
  const handlers = new Map();
  const session = {
    ended: new Promise(() => {}),
    close() {},
    async ask() {},
    async subscribe(topic, handler) {
      if (topic === refusedTopic) throw new WampError("wamp.error.not_authorized", "no");
      handlers.set(topic, handler);
    },
  };
  const tail = new Tail({ topic: "news", match: "exact" }, async () => session);
  await settled();
  const hear = (args) =>
    handlers.get("news")({ topic: "news", payload: () => ({ args, kwargs: "{}" }) });
  const miss = (dropped) =>
    handlers.get("spillway.session.on_gap")({ args: [{ dropped, reason: "cluster" }] });
  return { tail, hear, miss };
}

test("a tail keeps its gaps in their places, and counts those of unknown size apart", async () => {
  const { tail, hear, miss } = await startTail();
  hear("[1]");
  miss(null);
  hear("[2]");
  miss(3);
  assert.deepEqual(
    tail.entries.map((entry) => entry.text ?? entry.dropped),
    [3, "[2]", null, "[1]"],
  );
  assert.deepEqual(
    [tail.state, tail.heard, tail.skipped, tail.uncountedGaps],
    ["Listening", 2, 3, 1],
  );
});

test("a tail is bounded in events and in characters", async () => {
  const { tail, hear } = await startTail();
  for (let n = 1; n <= 3 * ENTRIES_KEPT; ++n) hear(`[${n}]`);
  assert.deepEqual([tail.entries.length, tail.entries[0].text], [ENTRIES_KEPT, "[300]"]);
  const large = "x".repeat(15 << 20);
  for (let n = 0; n < 5; ++n) hear(large);
  assert.equal(tail.entries.length, 2);
});

test("a tail that is refused never listens", async () => {
  const { tail } = await startTail("news");
  assert.deepEqual([tail.state, tail.error.uri], ["Refused", "wamp.error.not_authorized"]);
});

// The router's lists hold two letters at most, as if the letters were large.
function pageOf(dead) {
  const asked = [];
  const session = {
    async call(_, { kwargs }) {
      const { after, limit } = JSON.parse(kwargs);
      const found = [...dead].sort().filter((sequence) => sequence > after);
      const letters = found.slice(0, Math.min(limit, 2)).map((sequence) => ({ sequence }));
      return { args: JSON.stringify([letters]) };
    },
    async ask(_, { sequence }) {
      asked.push(sequence);
      return dead.delete(sequence);
    },
  };
  const page = new DeadLetterPage(session, { stream: "s", queue: "q" }, 0);
  const rows = () => page.letters.map(({ sequence, outcome = "dead" }) => `${sequence} ${outcome}`);
  return { page, asked, rows };
}

test("a requeued letter is asked for once, and keeps its place until it dies again", async () => {
  const dead = new Set([1, 2, 3]);
  const { page, asked, rows } = pageOf(dead);
  await page.refresh();
  assert.deepEqual([rows(), page.hasMore], [["1 dead", "2 dead"], true]);

  // The list that this refresh reads is from before the action.
  await Promise.all([page.refresh(), page.settle("requeue", 1), page.settle("requeue", 1)]);
  assert.deepEqual([asked, rows()], [[1], ["1 Requeued", "2 dead"]]);
  await page.refresh();
  assert.deepEqual([rows(), page.hasMore], [["1 Requeued", "2 dead", "3 dead"], false]);

  dead.add(1).delete(2);
  await page.settle("discard", 2);
  await page.refresh();
  assert.deepEqual(rows(), ["1 dead", "2 No longer dead", "3 dead"]);
});

test("nodes that have gone are counted and named", () => {
  const [a, b, c] = ["a", "b", "c"].map((node) => (state) => ({ node, state }));
  assert.equal(troubleOf({ nodes: [a("up"), b("up")], gone: [] }), "");
  assert.equal(
    troubleOf({ nodes: [b("up")], gone: [c("left"), a("dead")] }),
    "1 of 3 nodes are up. Node a is dead. Node c has left.",
  );
  assert.match(troubleOf({ nodes: [a("up"), b("unreachable")] }), /b is unreachable.*are unknown/);
});
