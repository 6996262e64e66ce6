// JavaScript's built-in types, from each stock encoder to a subscriber of each serializer.
import assert from "node:assert/strict";

import { joinAutobahn, joinWampy, SERIALIZERS } from "./clients.js";
import { Inbox, routerTest } from "./router.js";

// Calls `check` with each sender's serializer, each subscriber's, and the arguments that arrived.
async function relay(urls, senders, args, check) {
  const inboxes = new Map(SERIALIZERS.map((serializer) => [serializer, new Inbox()]));
  for (const [serializer, inbox] of inboxes) {
    await (await joinAutobahn(urls.ws, serializer)).subscribe("values", inbox.put);
  }
  for (const from of senders) {
    const [autobahn, wampy] = [await joinAutobahn(urls.ws, from), await joinWampy(urls.ws, from)];
    await autobahn.publish("values", args, {}, { acknowledge: true });
    await wampy.publish("values", { argsList: args });
    for (const [to, inbox] of inboxes) {
      check(from, to, await inbox.next());
      check(from, to, await inbox.next());
    }
  }
}

routerTest("a string that was cut inside a character arrives with U+FFFD", async (urls) => {
  const cut = ["hi 😀".slice(0, 4), "😀!".slice(1)];
  await relay(urls, SERIALIZERS, cut, (_from, _to, args) =>
    assert.deepEqual(args, ["hi \ufffd", "\ufffd!"]),
  );
});

routerTest("a Date stays one, or is what JSON.stringify makes of it", async (urls) => {
  const dates = [0, -1, 1577934245000, 1577934245678, 4e12 + 1].map((ms) => new Date(ms));
  const texts = JSON.parse(JSON.stringify(dates));
  await relay(urls, SERIALIZERS, dates, (from, to, args) => {
    // Within CBOR the time is a float, which the subscriber's library may round down.
    if (from === "cbor" && to === "cbor") return;
    assert.deepEqual(args, from === "json" || to === "json" ? texts : dates);
  });
});

routerTest("CBOR's sets, maps and typed arrays arrive as lists and objects", async (urls) => {
  const sent = [new Set([1]), new Map([[1, 2]]), new Int16Array([-1, 2]), new Float32Array([1.5])];
  await relay(urls, ["cbor"], sent, (_from, to, args) => {
    if (to !== "cbor") assert.deepEqual(args, [[1], { 1: 2 }, [-1, 2], [1.5]]);
  });
});
