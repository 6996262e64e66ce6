// examples/web_app, started by its one command, in a real Chromium.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { launchChromium } from "../../console/rig.js";

const command = fileURLToPath(new URL("../../../examples/web_app/run.sh", import.meta.url));
const STEPS = ["received", "rolled out", "topped", "in the oven", "boxed", "on its way", "delivered"];

async function logIn(browser, address, name) {
  const page = await browser.newPage();
  await page.goto(address);
  await page.getByLabel("Your name").fill(name);
  await page.getByRole("button", { name: "Log in" }).click();
  return page;
}

async function progressOf(page, order) {
  await page.getByText(`Order ${order} is delivered`).waitFor();
  return page.getByRole("listitem").allTextContents();
}

test("each customer gets its own events, and misses none in a cut", { timeout: 120_000 }, async () => {
  const env = { ...process.env, PORT: "0", STEP_MS: "20" };
  const app = spawn(command, { env, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(app, "close");
  let log = "";
  app.stderr.on("data", (text) => (log += text));
  const browser = await launchChromium();
  try {
    const [line] = await Promise.race([once(createInterface(app.stdout), "line"), exited]);
    assert.match(String(line), /^Open http/, log);
    const address = line.replace("Open ", "");
    await (await logIn(browser, address, "ada.admin")).getByText("a name has 1 to 32").waitFor();
    const [ada, bob] = [await logIn(browser, address, "Ada"), await logIn(browser, address, "bob")];
    await ada.getByText("Connected as ada").waitFor();
    await bob.getByText("Connected as bob").waitFor();

    // Ada can log in again only once a whole order has been published, which is the one that Bob
    // sees end after hers.
    let admit;
    const admitted = new Promise((resolve) => (admit = resolve));
    await ada.route("**/token?*", (route) => admitted.then(() => route.continue()));
    await ada.getByRole("button", { name: "Cut the connection" }).click();
    await ada.getByText("Not connected").waitFor();
    const token = await (await fetch(`${address}/token?name=ada`, { method: "POST" })).text();
    await fetch(`${address}/order`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
    await bob.getByText("Connected again as bob").waitFor();
    await bob.getByRole("button", { name: "Order a pizza" }).click();
    assert.deepEqual(await progressOf(bob, 2), STEPS.map((step) => `Order 2 is ${step}`));
    assert.equal(await ada.getByRole("listitem").count(), 0);

    admit();
    assert.deepEqual(await progressOf(ada, 1), STEPS.map((step) => `Order 1 is ${step}`));
    await ada.getByText("Connected again as ada").waitFor();
  } finally {
    await browser.close();
    app.kill("SIGTERM");
    await exited;
  }
  assert.doesNotMatch(log, /\w+Sanitizer|runtime error:|refused/);
});
