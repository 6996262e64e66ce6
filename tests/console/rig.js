// A router with a user of each kind, its clients, and the console in a real Chromium.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { after, before, describe } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";
import { Wampy } from "wampy";
import WebSocket from "ws";

import { Inbox, routerTest } from "../stock/js/router.js";

// The cases that need a cluster, nginx or Firefox take this as their `skip`.
export const UNLESS_FULL = process.env.SPILLWAY_FULL !== "1" && "it runs with SPILLWAY_FULL=1";

export const MARKUP = `<img src=x onerror="document.title='hit'"><b>bold</b>`;

export const user = (authid, role, proof = 'ticket = "open sesame"') =>
  `[[realm.user]]\nauthid = ${JSON.stringify(authid)}\nrole = "${role}"\n${proof}\n`;

export const STREAM = '[[realm.stream]]\nname = "orders"\ntopic = "order."\nmatch = "prefix"\n';
export const GUARDED = `[[realm]]
[[realm.role]]
name = "guest"
[[realm.role]]
name = "viewer"
permission = [{uri = "spillway.session.slowest", allow = ["call"]}]
${["admin", "feed-a", "feed-b", "app", MARKUP].map((authid) => user(authid, "trusted")).join("")}
${user("guest", "guest")}${user("viewer", "viewer")}
${user("plain", "trusted", 'secret = "pässword"')}
${user("salted", "trusted", 'secret = "pässword"\nsalt = "pepper"\niterations = 50\nkeylen = 16')}
${STREAM}`;

// The settings of a webhook, whose server answers with `status()` until the test ends.
export async function webhookTo(context, queue, status) {
  const server = createServer((_, response) => response.writeHead(status()).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/hook?key=hidden`;
  return `[[realm.webhook]]\nstream = "orders"\nqueue = "${queue}"\nurl = "${url}"\n`;
}

export function findProgram(names, ...otherFolders) {
  const folders = [...process.env.PATH.split(delimiter), ...otherFolders];
  const found = names
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
  assert.ok(found, `there is no ${names[0]} on the PATH`);
  return found;
}

export function launchChromium() {
  const executablePath = findProgram(["chromium-headless-shell", "chromium", "chromium-browser"]);
  return chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

// A stock client with the authid's ticket, or anonymous without one. `socket` is its WebSocket, and
// `port` is at its own end of that.
export async function joinAs(url, authid, options = {}) {
  let socket, port;
  class Kept extends WebSocket {
    constructor(address, protocols) {
      super(address, protocols);
      socket = this;
      this.once("upgrade", (response) => (port = response.socket.localPort));
    }
  }
  const login = authid && { authid, authmethods: ["ticket"], onChallenge: () => "open sesame" };
  const settings = { realm: "realm1", ws: Kept, autoReconnect: false, ...login, ...options };
  const client = new Wampy(url, settings);
  await client.connect();
  const ask = async (procedure, argsDict = {}) =>
    (await client.call(procedure, { argsDict })).argsList?.[0];
  return Object.assign(client, { socket, port, ask });
}

export const consoleAt = (ws) => `${ws.replace(/^ws/, "http")}/console`;

let browser;

// The tests that `define` makes share a browser. They mostly wait for polls, so several run at once.
export function consoleSuite(name, define) {
  describe(name, { concurrency: 3 }, () => {
    before(async () => (browser = await launchChromium()));
    after(() => browser.close());
    define();
  });
}

// A test in a suite, with a router and a page of its own. The page must throw nothing, breach no
// policy of its own, and ask nothing of another host. In a cluster, it is on the first node.
export function consoleTest(name, settings, body, options) {
  const run = async (urls, routers) => {
    const page = await browser.newPage({ ignoreHTTPSErrors: true });
    const clients = [];
    try {
      const faults = [];
      const isOwn = (url) => /^https?:\/\/127\.0\.0\.1:\d+(\/\w+)?\/console/.test(url);
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
      page.on("request", (asked) => isOwn(asked.url()) || faults.push(asked.url()));
      await page.goto(consoleAt(urls.ws));
      const connect = async (authid, query = "", clientOptions = {}) => {
        const client = await joinAs(urls.ws + query, authid, clientOptions);
        clients.push(client);
        return client;
      };
      await body(page, connect, ...routers);
      assert.deepEqual(faults, []);
    } catch (error) {
      const text = await page.locator("body").innerText({ timeout: 2000 }).catch(String);
      throw new Error(`${error.stack}\nThe page says:\n${text.slice(0, 3000)}`);
    } finally {
      for (const client of clients) client.socket.terminate();
      await page.close();
    }
  };
  routerTest(name, run, settings, options);
}

// Resolves with the first result of `check` that is truthy.
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(25)) {
    const result = await check();
    if (result) return result;
  }
  assert.fail(`it never came true: ${check}`);
}

export async function assertNoMarkupRan(page) {
  const planted = page.locator("main img, main b:text('bold'), dialog img, #toasts img");
  assert.equal(await planted.count(), 0);
  assert.notEqual(await page.title(), "hit");
}

export async function logIn(page, authid, secret = "open sesame", method = "Ticket") {
  await page.getByLabel("Method").selectOption(method);
  await page.getByLabel("Authid").fill(authid);
  await page.getByLabel("Ticket or secret").fill(secret);
  await page.getByRole("button", { name: "Log in" }).click();
}

export const open = (page, view) => page.getByRole("link", { name: view, exact: true }).click();
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const rowWith = (place, text) => place.getByRole("row").filter({ hasText: text });
export const press = (place, name) => place.getByRole("button", { name, exact: true }).click();
export const heading = (page, name) => page.getByRole("heading", { name, exact: true });
export const tile = (page, text) => page.locator(".tile").filter({ hasText: text });

export async function startTail(page, topic, match = "Exact") {
  await page.getByLabel("Topic to tail").fill(topic);
  await page.getByLabel("Match").selectOption(match);
  await press(page, "Tail");
}

export const LARGE = "x".repeat(1 << 18);
export const backlogOf = (subscriber, asker) =>
  asker.ask("spillway.session.backlog", { session: subscriber.getSessionId() });

export async function publishUntil(subscriber, publisher, isEnough, topic = "news") {
  while (!isEnough(await backlogOf(subscriber, publisher))) await publisher.publish(topic, [LARGE]);
}

// The subscriber stops reading, and gets more than the kernel's buffers hold.
export async function stall(subscriber, publisher, topic = "news") {
  await subscriber.subscribe(topic, () => {});
  subscriber.socket.pause();
  const isEnough = ({ queued_bytes: size, dropped }) => size >= 4 << 20 || dropped >= 16;
  await publishUntil(subscriber, publisher, isEnough, topic);
}

// Makes a dead letter of each `[topic, JSON text of its arguments]`. Later deliveries go to the inbox.
export async function makeDeadLetters(worker, queue, events) {
  const deliveries = new Inbox();
  await worker.subscribe("spillway.queue.on_message", ({ argsList }) =>
    deliveries.put(argsList[0]),
  );
  const name = { stream: "orders", queue };
  await worker.ask("spillway.queue.join", { ...name, max_attempts: 1, ack_timeout_ms: 600_000 });
  for (const [index, [topic, args]] of events.entries())
    worker.socket.send(`[16,${1000 + index},{},${JSON.stringify(topic)},${args}]`);
  const retried = [];
  while (retried.length < events.length) {
    const { delivery } = await deliveries.next();
    retried.push(worker.ask("spillway.queue.retry", { delivery }));
  }
  await Promise.all(retried);
  return deliveries;
}

// It accepts every offer of a topic under px.
export async function provide(client) {
  await client.subscribe("spillway.listen.on_offer", ({ argsList: [{ offer }] }) =>
    client.ask("spillway.listen.accept", { offer }),
  );
  await client.ask("spillway.listen.start", { pattern: "px." });
}
