// Queues, dead letters and webhooks, in a real browser against the built program.
import assert from "node:assert/strict";

import {
  assertNoMarkupRan,
  consoleSuite,
  consoleTest,
  makeDeadLetters,
  MARKUP,
  open,
  press,
  region,
  rowWith,
  STREAM,
  webhookTo,
} from "./rig.js";

const SHOP = `[[realm]]\n${STREAM}`;
const numbered = (count) => Array.from({ length: count }, (_, n) => ["order.new", `[${n + 1}]`]);

async function openLetters(page, queue) {
  await open(page, "Streams");
  await open(region(page, "Queues"), `Dead letters of ${queue}`);
}

consoleSuite("streams", () => {
  consoleTest("a dead letter is requeued, and another discarded", SHOP, async (page, connect) => {
    const worker = await connect();
    const events = ["first", MARKUP].map((text) => ["order.new", JSON.stringify([text])]);
    const deliveries = await makeDeadLetters(worker, MARKUP, events);
    await openLetters(page, MARKUP);
    await page.getByText(JSON.stringify(MARKUP)).waitFor();
    await assertNoMarkupRan(page);

    await press(page, "Requeue 1");
    assert.deepEqual((await deliveries.next()).args, ["first"]);
    await press(page, "Discard 2");
    await press(page.getByRole("dialog"), "Discard");
    await page.getByText("Discarded").waitFor();
    const stats = await worker.ask("spillway.queue.stats", { stream: "orders", queue: MARKUP });
    assert.deepEqual([stats.pending, stats.in_flight, stats.dead], [0, 1, 0]);
    await page.reload();
    await page.getByText("There are no dead letters here.").waitFor();
  });

  consoleTest(
    "two clicks on Requeue are one action, however far apart",
    SHOP,
    async (page, connect) => {
      const worker = await connect();
      const deliveries = await makeDeadLetters(worker, "billing", numbered(4));
      await openLetters(page, "billing");
      const placeOf = (name) => page.getByRole("button", { name }).boundingBox();
      await page.getByRole("button", { name: "Requeue 1" }).dblclick({ delay: 100 });
      assert.deepEqual((await deliveries.next()).args, [1]);

      const [spot, below] = [await placeOf("Requeue 2"), await placeOf("Requeue 3")];
      await page.mouse.click(spot.x + 5, spot.y + 5);
      assert.deepEqual((await deliveries.next()).args, [2]);
      // The page has read the list again once it shows a newer letter.
      await worker.publish("order.new", [5]);
      await worker.ask("spillway.queue.retry", { delivery: (await deliveries.next()).delivery });
      await page.getByRole("button", { name: "Requeue 5" }).waitFor();
      assert.deepEqual(await placeOf("Requeue 3"), below);
      await page.mouse.click(spot.x + 5, spot.y + 5);

      await press(page, "Requeue 4");
      assert.deepEqual((await deliveries.next()).args, [4]);
    },
  );

  consoleTest("every dead letter can be reached, and read in full", SHOP, async (page, connect) => {
    const topic = `order.${"long".repeat(100)}`;
    const args = `[20.00,"${"many  words ".repeat(300)}the end"]`;
    await makeDeadLetters(await connect(), "billing", [...numbered(104), [topic, args]]);
    await openLetters(page, "billing");
    const shown = (sequence) =>
      page.getByRole("button", { name: `Requeue ${sequence}`, exact: true });
    for (const last of [50, 100]) {
      await shown(last).waitFor();
      await press(page, "Next");
    }
    await shown(105).waitFor();
    await press(page, "Previous");
    await shown(51).waitFor();
    await press(page, "Next");
    await page.reload();

    const { x, width } = await shown(105).boundingBox();
    assert.ok(x + width <= page.viewportSize().width, "the table fits the page");
    assert.ok(await page.getByRole("button", { name: "Next" }).isDisabled());
    for (const [index, whole] of [topic, args].entries()) {
      await page.getByRole("button", { name: "Show all" }).nth(index).click();
      assert.equal(await page.locator("dialog code").innerText(), whole);
      await press(page, "Close");
    }
  });

  consoleTest("every queue can be reached, with its filter", SHOP, async (page, connect) => {
    const worker = await connect();
    await worker.subscribe("spillway.queue.on_message", () => {});
    const join = (queue, filter) =>
      worker.ask("spillway.queue.join", { stream: "orders", queue, ...filter });
    await Promise.all(Array.from({ length: 110 }, (_, n) => join(`q${100 + n}`)));
    await join("refunds", { topic: "order.refund.", match: "prefix" });

    await open(page, "Streams");
    await page.getByText("Queues 1 to 50 of 111.").waitFor();
    await page.getByRole("button", { name: "Next" }).dblclick();
    await rowWith(page, /refunds.*order\.refund\. prefix/).waitFor();
    await page.reload();
    await page.getByText("Queues 101 to 111 of 111.").waitFor();
    await page.getByLabel("Filter queues").fill("q177");
    await rowWith(page, /q177.*the whole stream/).waitFor();
    await page.getByLabel("Show").selectOption("With dead letters");
    await page.getByText("There is no such queue.").waitFor();
  });

  let status = 500;
  const withWebhook = async (context) =>
    `${SHOP}${await webhookTo(context, "billing", () => status)}max_attempts = 1`;

  consoleTest(
    "a failing webhook shows why, and its dead letter is sent again",
    withWebhook,
    async (page, connect) => {
      await (await connect()).publish("order.new", [1]);
      await open(page, "Streams");
      const row = rowWith(region(page, "Webhooks"), "billing");
      await row.filter({ hasText: /127\.0\.0\.1.*failing.*500/ }).waitFor();
      assert.doesNotMatch(await row.innerText(), /hidden/);

      status = 204;
      await open(row, "Dead letters of billing");
      await press(page, "Requeue 1");
      await page.getByText("Requeued").waitFor();
      await page.goBack();
      await row.getByText("working").waitFor();
    },
  );
});
