// Makes the pictures of docs/console.md from a real router under load, and is not one of the tests:
// node tests/console/screenshots.js [DIRECTORY [WIDTH]]
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import {
  consoleSuite,
  consoleTest,
  logIn,
  makeDeadLetters,
  open,
  region,
  rowWith,
  STREAM,
  user,
  webhookTo,
} from "./rig.js";

const [directory = fileURLToPath(new URL("../../docs/images", import.meta.url)), width = 1280] =
  process.argv.slice(2);
const USERS = ["admin", "price-feed", "billing", "dashboard", "alice", "warehouse"];
const QUOTE = { symbol: "EURUSD", book: "x".repeat(2000) };

const settings = async (context) => `[[realm]]
${USERS.map((authid) => user(authid, "trusted")).join("")}
${STREAM}
${await webhookTo(context, "shipping", () => 502)}`;

async function subscribeAll(connect) {
  const subscribers = {};
  for (const authid of ["dashboard", "alice", "warehouse"]) {
    subscribers[authid] = await connect(authid);
    await subscribers[authid].subscribe("px.eurusd", () => {});
  }
  const policy = { policy: "drop_oldest", max_events: 1000 };
  await subscribers.alice.ask("spillway.session.set_policy", policy);
  return subscribers;
}

async function takePictures(page, connect) {
  await page.setViewportSize({ width: Number(width), height: 600 });
  const picture = (name) => page.screenshot({ path: `${directory}/${name}.png`, fullPage: true });
  await logIn(page, "admin");
  const [feed, billing] = [await connect("price-feed"), await connect("billing")];
  const { alice, warehouse } = await subscribeAll(connect);
  const phone = await connect("alice", "?resume=phone");
  await phone.subscribe("order.new", () => {});
  phone.socket.terminate();
  await makeDeadLetters(billing, "invoices", [["order.new", '[{"order":17,"total":20.00}]']]);
  const refunds = { stream: "orders", queue: "refunds", topic: "order.refund.", match: "prefix" };
  await billing.ask("spillway.queue.join", refunds);

  const load = setInterval(() => {
    for (let n = 0; n < 10; ++n) feed.publish("px.eurusd", [QUOTE]).catch(() => {});
  }, 25);
  try {
    const script = [
      [5, warehouse, "pause"],
      [12, warehouse, "resume"],
      [5, warehouse, "pause"],
      [6, alice, "pause"],
    ];
    for (const [seconds, subscriber, verb] of script) {
      await sleep(1000 * seconds);
      subscriber.socket[verb]();
    }
    await sleep(15_000);
    await picture("console");
    await open(page, "Sessions");
    await page.getByRole("searchbox").fill("alice");
    await rowWith(page, "warehouse").first().waitFor({ state: "detached" });
    await rowWith(region(page, "Ended sessions"), "alice").waitFor();
    await picture("console-sessions");
    await open(page, "Streams");
    await page.getByText("failing").waitFor();
    await rowWith(page, "refunds").waitFor();
    await picture("console-streams");
  } finally {
    clearInterval(load);
  }
}

consoleSuite("screenshots", () => consoleTest(`into ${directory}`, settings, takePictures));
