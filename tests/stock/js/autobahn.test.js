// Autobahn|JS on all that it supports: its raw socket speaks only JSON.
import assert from "node:assert/strict";

import autobahn from "autobahn";

import { joinAutobahn, SERIALIZERS } from "./clients.js";
import { Inbox, routerTest } from "./router.js";

const WAYS = [...SERIALIZERS.map((name) => ["ws", name]), ["tcp", "json"], ["unix", "json"]];

for (const [transport, serializer] of WAYS) {
  const way = `Autobahn|JS, ${transport}, ${serializer}`;

  routerTest(`${way}: events arrive in order until unsubscribed`, async (urls) => {
    const subscriber = await joinAutobahn(urls[transport], serializer);
    const publisher = await joinAutobahn(urls[transport], serializer);
    const inbox = new Inbox();
    const handler = (args, kwargs, { topic }) => inbox.put({ topic, args, kwargs });
    const news = await subscriber.subscribe("news", handler);
    await subscriber.subscribe("shop.", handler, { match: "prefix" });

    for (let n = 0; n < 50; n++) {
      await publisher.publish("news", [n, "café 🌊"], { half: n / 2 }, { acknowledge: true });
    }
    for (let n = 0; n < 50; n++) {
      const expected = { topic: "news", args: [n, "café 🌊"], kwargs: { half: n / 2 } };
      assert.deepEqual(await inbox.next(), expected);
    }

    await subscriber.unsubscribe(news);
    await publisher.publish("news", ["unwanted"], {}, { acknowledge: true });
    publisher.publish("shop.order");
    assert.deepEqual(await inbox.next(), { topic: "shop.order", args: [], kwargs: {} });
  });

  routerTest(`${way}: calls return results and errors until unregistered`, async (urls) => {
    const callee = await joinAutobahn(urls[transport], serializer);
    const caller = await joinAutobahn(urls[transport], serializer);
    const registration = await callee.register("divide", ([a], { by }) => {
      if (by === 0) throw new autobahn.Error("app.error.zero", ["cannot divide"], { a });
      return a / by;
    });

    assert.equal(await caller.call("divide", [7], { by: 2 }), 3.5);
    await assert.rejects(async () => caller.call("divide", [7], { by: 0 }), {
      error: "app.error.zero",
      args: ["cannot divide"],
      kwargs: { a: 7 },
    });
    // A session id is too large for 32 bits, so this client sends it back as a float.
    assert.equal((await caller.call("wamp.session.get", [callee.id])).session, callee.id);

    await callee.unregister(registration);
    await assert.rejects(async () => caller.call("divide", [1], { by: 1 }), {
      error: "wamp.error.no_such_procedure",
    });
  });
}
