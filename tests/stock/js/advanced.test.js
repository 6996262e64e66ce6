// The Advanced Profile features that only the JavaScript clients offer.
import assert from "node:assert/strict";

import WebSocket from "ws";

import { joinAutobahn, joinWampy } from "./clients.js";
import { Inbox, routerTest } from "./router.js";

routerTest("Autobahn|JS: publishers and callers can disclose themselves", async ({ ws }) => {
  const [sender, receiver] = [await joinAutobahn(ws, "json"), await joinAutobahn(ws, "json")];
  const inbox = new Inbox();
  await receiver.subscribe("news", (args, kwargs, details) => inbox.put(details.publisher));
  await receiver.register("who", (args, kwargs, details) => details.caller ?? "unknown");

  await sender.publish("news", [], {}, { acknowledge: true });
  await sender.publish("news", [], {}, { acknowledge: true, disclose_me: true });
  assert.deepEqual([await inbox.next(), await inbox.next()], [undefined, sender.id]);
  assert.equal(await sender.call("who"), "unknown");
  assert.equal(await sender.call("who", [], {}, { disclose_me: true }), sender.id);
});

routerTest("Autobahn|JS: a callee sends progressive results", async ({ ws }) => {
  const [caller, callee] = [await joinWampy(ws, "json"), await joinAutobahn(ws, "json")];
  await callee.register("count", (args, kwargs, details) => {
    details.progress([1]);
    details.progress([2]);
    return 3;
  });
  const parts = [];
  const progress_callback = ({ argsList }) => parts.push(...argsList);
  const last = await caller.call("count", undefined, { progress_callback });
  assert.deepEqual([...parts, ...last.argsList], [1, 2, 3]);
});

routerTest("Autobahn|JS: a callee is told that another has taken its procedure", async ({ ws }) => {
  const [former, successor] = [await joinAutobahn(ws, "json"), await joinAutobahn(ws, "json")];
  const registration = await former.register("who", () => "former");
  await successor.register("who", () => "successor", { force_reregister: true });
  assert.equal(await registration.on_unregister, "wamp.error.unregistered");
  assert.equal(await former.call("who"), "successor");
});

routerTest("wampy: payload passthru mode crosses serializers", async ({ ws }) => {
  const [sender, receiver] = [await joinWampy(ws, "msgpack"), await joinWampy(ws, "cbor")];
  const options = { ppt_scheme: "x_own", ppt_serializer: "native" };
  const inbox = new Inbox();
  await receiver.subscribe("sealed", inbox.put);
  await receiver.register("seal", ({ argsList }) => ({ argsList, options }));

  await sender.publish("sealed", [1, 2], options);
  const event = await inbox.next();
  assert.deepEqual([event.details.ppt_scheme, event.argsList], ["x_own", [1, 2]]);
  const result = await sender.call("seal", [3], options);
  assert.deepEqual([result.details.ppt_scheme, result.argsList], ["x_own", [3]]);
});

routerTest("wampy: a call's arguments come in parts", async ({ ws }) => {
  // No stock client is a callee of such calls, so this one is scripted.
  const callee = new WebSocket(ws, "wamp.2.json");
  const inbox = new Inbox();
  const send = (...message) => callee.send(JSON.stringify(message));
  const features = { progressive_call_invocations: true, call_canceling: true };
  callee.on("open", () => send(1, "realm1", { roles: { callee: { features } } }));
  callee.on("message", (data) => inbox.put(JSON.parse(data)));
  await inbox.next();
  send(64, 1, {}, "sum");
  await inbox.next();

  const caller = await joinWampy(ws, "json");
  const { result, sendData } = caller.progressiveCall("sum", [1]);
  sendData([2]);
  sendData([3], { progress: false });
  const parts = [await inbox.next(), await inbox.next(), await inbox.next()];
  assert.deepEqual(
    parts.map(([, request, , { progress }, args]) => [request, progress, ...args]),
    [
      [1, true, 1],
      [1, true, 2],
      [1, undefined, 3],
    ],
  );
  send(70, 1, {}, [6]);
  assert.deepEqual((await result).argsList, [6]);
});
