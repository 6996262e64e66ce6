// The overview's first line, from a series of looks at the backlogs. It needs no browser.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Trends } from "../../src/console/model/trends.js";
import { judge } from "../../src/console/model/verdict.js";

const IDLE = {
  cause: "none",
  policy: "notify",
  sent: 0,
  queued_events: 0,
  queued_bytes: 0,
  spilled_bytes: 0,
  dropped: 0,
  oldest_ms: 0,
  stalled: false,
};
const [WELL, SLOW] = ["Every subscriber is keeping up", "A subscriber is slow: s0"];
const LOSING = "A subscriber is slow, and losing events: s0";
const CATCHING_UP = "A subscriber is catching up: s0";

const behind = (events) => ({ cause: "transport", queued_events: events, oldest_ms: 5000 });
const times = (count, look) => Array(count).fill(look);

// Each look is a backlog or a list of them, and they are a second apart.
function headlines(looks, facts = {}) {
  const trends = new Trends();
  return looks.map((look, second) => {
    const whole = [look].flat().map((backlog, session) => ({ ...IDLE, session, ...backlog }));
    const backlogs = trends.assess(whole, 1000 * second);
    return judge({ backlogs, nameOf: (session) => `s${session}`, ...facts }).headline;
  });
}
const headline = (look, facts) => headlines([look], facts)[0];
const changes = (looks) => headlines(looks).filter((line, at, all) => line !== all[at - 1]);

test("a slow subscriber is told from a burst, and from a moment's wait", () => {
  const burst = { ...behind(1), cause: "burst" };
  assert.equal(headline(IDLE), WELL);
  assert.equal(headline([burst, IDLE]), "A burst: no subscriber is slow");
  assert.equal(headline([burst, behind(1)]), "A subscriber is slow: s1");
  assert.equal(headline({ ...behind(1), oldest_ms: 20 }), "A brief backlog");
  assert.equal(
    headline([behind(2), behind(1)], { blocked: 3000 }),
    "3,000 subscribers are slow, and s0 is furthest behind",
  );
});

test("a reader that is slower than its publisher stays slow, however its socket takes turns", () => {
  for (const period of [2, 3, 5, 8, 13, 30]) {
    for (const share of [0.3, 0.9, 1]) {
      const read = (second) => 100 * share * period * Math.floor(second / period);
      const looks = Array.from({ length: 120 }, (_, at) => behind(50 + 100 * at - read(at)));
      assert.deepEqual(changes(looks), [SLOW], `${share} of the load, every ${period} s`);
    }
  }
});

test("a backlog that empties for a moment does not end the verdict", () => {
  const young = { ...behind(3), oldest_ms: 100 };
  assert.deepEqual(changes([behind(9), IDLE, young, IDLE, IDLE, behind(9)]), [SLOW]);
  assert.deepEqual(changes([behind(9), ...times(3, IDLE)]), [SLOW, WELL]);
});

test("a backlog that keeps shrinking is catching up, until it stops shrinking", () => {
  const shrinking = [900, 800, 820, 700, 720, 600, 500, 520, 400, 420, 300].map(behind);
  assert.deepEqual(changes(shrinking), [SLOW, CATCHING_UP]);
  assert.deepEqual(changes([...shrinking, ...times(20, behind(300))]), [SLOW, CATCHING_UP, SLOW]);
  assert.deepEqual(changes([...shrinking, behind(901)]), [SLOW, CATCHING_UP, SLOW]);
});

test("under a dropping policy a stalled subscriber is losing events, also between two losses", () => {
  const lost = (dropped, more) => ({ cause: "transport", policy: "drop_oldest", dropped, ...more });
  assert.deepEqual(changes([lost(1), ...times(30, lost(2)), lost(3)]), [LOSING]);
  const sawtooth = [lost(1), lost(5, { cause: "none" }), lost(9, { cause: "burst" }), lost(12)];
  assert.deepEqual(changes(sawtooth), [LOSING]);
  const recovered = times(10, lost(1, { cause: "none", sent: 7 }));
  assert.equal(changes([lost(1), ...recovered]).at(-1), WELL);
  assert.equal(
    headline([behind(9), lost(1), lost(1)]),
    "3 subscribers are slow, and s1 and 1 other are losing events",
  );
});

test("it is never green while events are dropped, and an old loss is no alarm", () => {
  assert.deepEqual(changes([{ dropped: 4 }, { dropped: 4 }, { dropped: 5 }]), [
    WELL,
    "A subscriber is losing events: s0",
  ]);
  assert.equal(headline(IDLE, { dropped: 2 }), "Events were dropped just now");
});

test("unanswered checkpoints show a stalled subscriber that has no backlog", () => {
  const unconfirmed = { unconfirmed: 3, unconfirmed_ms: 6000 };
  assert.equal(headline(unconfirmed), WELL);
  assert.equal(headline({ ...unconfirmed, cause: "transport", stalled: true }), SLOW);
});
