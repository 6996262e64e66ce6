// wampy, which speaks only WebSocket, with itself and with Autobahn|JS.
import assert from "node:assert/strict";

import { joinAutobahn, joinWampy, SERIALIZERS } from "./clients.js";
import { Inbox, routerTest } from "./router.js";

for (const serializer of SERIALIZERS) {
  routerTest(`wampy, ${serializer}: events arrive in order until unsubscribed`, async ({ ws }) => {
    const subscriber = await joinWampy(ws, serializer);
    const publisher = await joinWampy(ws, serializer);
    const inbox = new Inbox();
    const news = await subscriber.subscribe("news", inbox.put);
    await subscriber.subscribe("shop..paid", inbox.put, { match: "wildcard" });

    for (let n = 0; n < 50; n++) {
      await publisher.publish("news", { argsList: [n, "café 🌊"], argsDict: { half: n / 2 } });
    }
    for (let n = 0; n < 50; n++) {
      const { argsList, argsDict } = await inbox.next();
      assert.deepEqual([argsList, argsDict], [[n, "café 🌊"], { half: n / 2 }]);
    }

    await subscriber.unsubscribe(news.subscriptionId);
    await publisher.publish("news", ["unwanted"]);
    await publisher.publish("shop.order.paid");
    assert.equal((await inbox.next()).details.topic, "shop.order.paid");
    await publisher.disconnect();
  });

  routerTest(`wampy, ${serializer}: calls return results and errors`, async ({ ws }) => {
    const callee = await joinWampy(ws, serializer);
    const caller = await joinWampy(ws, serializer);
    await callee.register("divide", ({ argsList: [a], argsDict: { by } }) => {
      if (by === 0) throw { error: "app.error.zero", argsList: ["cannot divide"] };
      return { argsList: [a / by] };
    });
    const divide = (a, by) => caller.call("divide", { argsList: [a], argsDict: { by } });

    assert.deepEqual((await divide(7, 2)).argsList, [3.5]);
    await assert.rejects(divide(7, 0), { errorUri: "app.error.zero", argsList: ["cannot divide"] });
    await callee.unregister("divide");
    await assert.rejects(divide(1, 1), { errorUri: "wamp.error.no_such_procedure" });
  });
}

routerTest("bytes and large integers cross between clients and serializers", async ({ ws }) => {
  const bytes = Buffer.from([0, 255, 128, 1]);
  // JSON carries bytes as a NUL and base64, which these clients leave to the application.
  const bytesIn = (name) => (name === "json" ? `\0${bytes.toString("base64")}` : bytes);

  const inboxes = new Map(SERIALIZERS.map((name) => [name, new Inbox()]));
  for (const [name, inbox] of inboxes) {
    await (await joinAutobahn(ws, name)).subscribe("values", inbox.put);
  }
  for (const from of SERIALIZERS) {
    const publisher = await joinWampy(ws, from);
    await publisher.publish("values", { argsList: [bytesIn(from), Number.MAX_SAFE_INTEGER] });
    for (const [to, inbox] of inboxes) {
      const expected = [bytesIn(to), Number.MAX_SAFE_INTEGER];
      assert.deepEqual(await inbox.next(), expected, `from ${from} to ${to}`);
    }
  }
});
