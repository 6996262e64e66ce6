// The console in Debian's Firefox, which Puppeteer drives over WebDriver BiDi.
import assert from "node:assert/strict";

import { routerTest } from "../stock/js/router.js";
import {
  consoleAt,
  eventually,
  findProgram,
  GUARDED,
  joinAs,
  makeDeadLetters,
  stall,
  UNLESS_FULL,
} from "./rig.js";

const ARGS = '[20.00,9007199254740993,"two  spaces"]';

async function visitEveryView(page, deliveries) {
  const shows = (text) =>
    eventually(async () => (await page.$eval("body", (body) => body.innerText)).includes(text));
  const click = (label) =>
    page.locator(`::-p-xpath(//*[(self::a or self::button) and .="${label}"])`).click();
  const type = (label, text) =>
    page.locator(`::-p-xpath(//label[span="${label}"]/*[2])`).fill(text);

  await type("Method", "wampcra");
  await type("Authid", "salted");
  await type("Ticket or secret", "pässword");
  await click("Log in");
  await shows("A subscriber is slow: feed-a");
  await page.waitForSelector('canvas[aria-label*="MiB"]');
  await click("Sessions");
  await shows("3 sessions.");
  await click("Cluster");
  await shows("This router runs alone");

  await click("Streams");
  await click("Dead letters");
  await shows(ARGS);
  await click("Requeue");
  assert.equal((await deliveries.next()).sequence, 1);

  await click("Topics");
  await click("Tail");
  await shows("Listening: 0 events.");
  await type("Topic or procedure", "news");
  await type("Arguments", ARGS);
  await click("Publish");
  await shows(ARGS);

  await page.setViewport({ width: 360, height: 740 });
  await click("Sessions");
  await shows("5 sessions.");
  const widths = await page.$$eval("html, .scroll", (all) =>
    all.map((one) => one.scrollWidth - one.clientWidth),
  );
  assert.equal(Math.max(...widths), 0, "nothing scrolls sideways");
}

async function inFirefox({ ws }) {
  const { launch } = await import("puppeteer-core");
  const executablePath = findProgram(["firefox-esr", "firefox"]);
  const [slow, app] = [await joinAs(ws, "feed-a"), await joinAs(ws, "app")];
  await stall(slow, app);
  const deliveries = await makeDeadLetters(app, "billing", [["order.new", ARGS]]);
  const defaultViewport = { width: 1280, height: 800 };
  const browser = await launch({ browser: "firefox", executablePath, defaultViewport });
  try {
    const [page, faults] = [await browser.newPage(), []];
    page.on("pageerror", (error) => faults.push(error.message));
    await page.goto(consoleAt(ws));
    await visitEveryView(page, deliveries);
    assert.deepEqual(faults, []);
  } finally {
    for (const client of [slow, app]) client.socket.terminate();
    await browser.close();
  }
}

routerTest("every view works in Firefox", inFirefox, GUARDED, { skip: UNLESS_FULL });
