// What a real browser and Autobahn|JS make of compression and of the HTTP bridge.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { fileURLToPath } from "node:url";

import { joinAutobahn } from "../stock/js/clients.js";
import { Inbox, routerTest } from "../stock/js/router.js";
import { launchChromium } from "./rig.js";

const AUTOBAHN = new URL("../../node_modules/autobahn-browser/autobahn.min.js", import.meta.url);
const LISTENER = '[[listener]]\nurl = "ws://127.0.0.1:0"\nbridge = true\ncompression = true\n';
const TEXT = Array.from({ length: 20_000 }, (_, n) => `truck-${n} is driving`).join("; ");

// Runs `body` with the port of a server that listens meanwhile.
async function serving(server, body) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    await body(server.address().port);
  } finally {
    server.close();
  }
}

// `echo` publishes TEXT through the URL that it is given, and returns the event that it receives.
async function assertCompressedBothWays(ws, echo) {
  const bytes = { sent: 0, received: 0 };
  const meter = createServer((client) => {
    const router = connect(new URL(ws).port, "127.0.0.1");
    client.on("data", (data) => (bytes.sent += data.length)).on("error", () => router.destroy());
    router.on("data", (data) => (bytes.received += data.length)).on("error", () => client.destroy());
    client.pipe(router).pipe(client);
  });
  await serving(meter, async (port) => assert.ok((await echo(`ws://127.0.0.1:${port}`)) === TEXT));
  assert.ok(Math.max(bytes.sent, bytes.received) < TEXT.length / 3, JSON.stringify(bytes));
}

// Runs `body` with a browser's page that is on another port than the router.
function onPage(body) {
  const site = createHttpServer((_, response) => response.end("<!doctype html>"));
  return serving(site, async (port) => {
    const browser = await launchChromium();
    try {
      const page = await browser.newPage();
      await page.goto(`http://127.0.0.1:${port}`);
      await body(page);
    } finally {
      await browser.close();
    }
  });
}

// In the page: tries each way to POST to another origin, and returns the answer that it may read.
async function postFromPage(url) {
  const body = (how) => JSON.stringify({ topic: "news", args: [how] });
  const blind = { method: "POST", mode: "no-cors" };
  await fetch(url, { ...blind, body: body("text") });
  await fetch(url, { ...blind, body: new Blob([body("untyped")]) });
  const headers = { "Content-Type": "application/json" };
  return fetch(url, { method: "POST", headers, body: body("json") }).then(
    (response) => response.json(),
    () => null,
  );
}

async function watchNews(url) {
  const [session, inbox] = [await joinAutobahn(url, "json"), new Inbox()];
  await session.subscribe("news", ([value]) => inbox.put(value));
  const publish = (value) => session.publish("news", [value], {}, { exclude_me: false });
  return { inbox, publish };
}

const bridgeOf = (ws) => `${ws.replace(/^ws/, "http")}/publish`;

routerTest(
  "Autobahn|JS sends and receives compressed events",
  ({ ws }) =>
    assertCompressedBothWays(ws, async (url) => {
      const { inbox, publish } = await watchNews(url);
      publish(TEXT);
      return inbox.next();
    }),
  LISTENER,
);

routerTest(
  "Chromium gets compressed events, and a page on another origin cannot use the bridge",
  ({ ws }) =>
    onPage(async (page) => {
      const { inbox, publish } = await watchNews(ws);
      assert.equal(await page.evaluate(postFromPage, bridgeOf(ws)), null);
      publish("the first");
      assert.equal(await inbox.next(), "the first");

      await page.addScriptTag({ path: fileURLToPath(AUTOBAHN) });
      const echo = ([url, text]) =>
        new Promise((resolve) => {
          const connection = new globalThis.autobahn.Connection({ url, realm: "realm1" });
          connection.onopen = async (session) => {
            await session.subscribe("echo", ([value]) => resolve(value));
            session.publish("echo", [text], {}, { exclude_me: false });
          };
          connection.open();
        });
      await assertCompressedBothWays(ws, (url) => page.evaluate(echo, [url, TEXT]));
    }),
  LISTENER,
);

routerTest(
  "a page whose origin the listener names can use the bridge",
  ({ ws }) =>
    onPage(async (page) => {
      const { inbox } = await watchNews(ws);
      assert.ok((await page.evaluate(postFromPage, bridgeOf(ws))).id > 0);
      assert.equal(await inbox.next(), "json");
    }),
  `${LISTENER}origins = ["http://127.0.0.1:*"]`,
);
