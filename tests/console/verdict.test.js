// The overview's first line, which needs no browser.
import assert from "node:assert/strict";
import { test } from "node:test";

import { judge } from "../../src/console/model/verdict.js";

test("the verdict tells a slow subscriber from a burst, and from a moment's wait", () => {
  const sizes = {
    queued_events: 1,
    queued_bytes: 1,
    spilled_bytes: 0,
    dropped: 0,
    oldest_ms: 5000,
  };
  const whole = (backlog, session) => ({ ...sizes, session, ...backlog });
  const headline = (backlogs, { blocked, earlier = [] } = {}) =>
    judge({
      backlogs: backlogs.map(whole),
      earlier: earlier.map(whole),
      blocked,
      nameOf: (session) => `s${session}`,
      now: 0,
    }).headline;
  const [slow, burst, idle] = ["transport", "burst", "none"].map((cause) => ({ cause }));
  assert.equal(headline([idle]), "Every subscriber is keeping up");
  assert.equal(headline([burst, idle]), "A burst: no subscriber is slow");
  assert.equal(headline([burst, slow]), "A subscriber is slow: s1");
  assert.equal(headline([{ ...slow, oldest_ms: 20 }]), "A brief backlog");
  const lossy = { ...slow, oldest_ms: 20, dropped: 1 };
  assert.equal(headline([lossy]), "A subscriber is slow: s0");
  assert.equal(headline([lossy], { earlier: [lossy] }), "A brief backlog");
  const earlier = [{ ...slow, queued_events: 2 }];
  assert.equal(headline([slow], { earlier }), "A subscriber is catching up: s0");
  assert.equal(headline([lossy], { earlier }), "A subscriber is slow: s0");
  assert.equal(
    headline([slow, slow], { blocked: 3000 }),
    "3,000 subscribers are slow, and s0 is furthest behind",
  );
});
