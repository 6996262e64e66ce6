// A router with a user of each kind, its clients, and the console in a real Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";
import { Wampy } from "wampy";
import WebSocket from "ws";

import { routerTest } from "../stock/js/router.js";

export const MARKUP = `<img src=x onerror="document.title='hit'"><b>bold</b>`;

export const user = (authid, role, proof = 'ticket = "open sesame"') =>
  `[[realm.user]]\nauthid = ${JSON.stringify(authid)}\nrole = "${role}"\n${proof}\n`;

const STREAM = '[[realm.stream]]\nname = "orders"\ntopic = "order."\nmatch = "prefix"\n';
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

export function launchChromium() {
  const folders = process.env.PATH.split(delimiter);
  const executablePath = ["chromium-headless-shell", "chromium", "chromium-browser"]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
  assert.ok(executablePath, "there is no Chromium on the PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

// A stock client with the authid's ticket, or anonymous without one. `socket` is its WebSocket.
export async function joinAs(url, authid) {
  let socket;
  class Kept extends WebSocket {
    constructor(address, protocols) {
      super(address, protocols);
      socket = this;
    }
  }
  const login = authid && { authid, authmethods: ["ticket"], onChallenge: () => "open sesame" };
  const client = new Wampy(url, { realm: "realm1", ws: Kept, autoReconnect: false, ...login });
  await client.connect();
  const ask = async (procedure, argsDict = {}) =>
    (await client.call(procedure, { argsDict })).argsList?.[0];
  return Object.assign(client, { socket, ask });
}

// A test with a router and a page, which must throw nothing, breach no policy of its own, and ask
// nothing of another host.
export function consoleTest(name, settings, body) {
  const run = async ({ ws }) => {
    const browser = await launchChromium();
    const clients = [];
    try {
      const page = await browser.newPage();
      const address = `${ws.replace(/^ws/, "http")}/console`;
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
      page.on("request", (asked) => asked.url().startsWith(address) || faults.push(asked.url()));
      await page.goto(address);
      const connect = async (authid, query = "") =>
        clients[clients.push(await joinAs(ws + query, authid)) - 1];
      await body(page, connect);
      assert.deepEqual(faults, []);
    } finally {
      for (const client of clients) client.socket.terminate();
      await browser.close();
    }
  };
  routerTest(name, run, settings);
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

// The subscriber stops reading, and gets more than the kernel's buffers hold.
export async function stall(subscriber, publisher, topic = "news") {
  await subscriber.subscribe(topic, () => {});
  subscriber.socket.pause();
  const backlog = () =>
    publisher.ask("spillway.session.backlog", { session: subscriber.getSessionId() });
  while ((await backlog()).queued_bytes < 4 << 20) {
    await publisher.publish(topic, ["x".repeat(1 << 18)]);
  }
}

// It accepts every offer of a topic under px.
export async function provide(client) {
  await client.subscribe("spillway.listen.on_offer", ({ argsList: [{ offer }] }) =>
    client.ask("spillway.listen.accept", { offer }),
  );
  await client.ask("spillway.listen.start", { pattern: "px." });
}
