// The overview as an operator reads it, in a real browser against the built program.
import assert from "node:assert/strict";

import {
  assertNoMarkupRan,
  backlogOf,
  consoleSuite,
  consoleTest,
  eventually,
  GUARDED,
  heading,
  logIn,
  MARKUP,
  open,
  publishUntil,
  region,
  rowWith,
  stall,
  tile,
  user,
} from "./rig.js";

// The verdicts that the headline gives from now on. On a loaded machine the data may also go stale.
async function watchHeadline(page) {
  const seen = await page.locator("h1").evaluateHandle((line) => {
    const texts = [line.textContent];
    const observer = new globalThis.MutationObserver(() => texts.push(line.textContent));
    observer.observe(line, { childList: true });
    return texts;
  });
  return async () => [...new Set(await seen.jsonValue())].filter((text) => !/stale/.test(text));
}

// Waits until the verdict gives the router's present figures for the subscriber.
const untilVerdictIsCurrent = (page, subscriber, asker) =>
  eventually(async () => {
    const { queued_events: queued, dropped } = await backlogOf(subscriber, asker);
    const text = await region(page, "Verdict").innerText();
    return text.includes(dropped > 0 ? `has lost ${dropped}.` : `It is ${queued} events`);
  });

consoleSuite("the overview", () => {
  consoleTest(
    "a stalled subscriber is found, named as text, and disconnected",
    GUARDED,
    async (page, connect) => {
      await logIn(page, "admin");
      await page.getByRole("heading", { name: "Every subscriber is keeping up" }).waitFor();
      const [slow, app] = [await connect(MARKUP), await connect("app")];
      await stall(slow, app);

      await page.getByRole("heading", { name: `A subscriber is slow: ${MARKUP}` }).waitFor();
      await page.getByRole("img", { name: /^Backlog: In memory [\d.]+ MiB/ }).waitFor();
      const row = rowWith(region(page, "Largest backlogs"), MARKUP);
      assert.match(await row.innerText(), /slow[^]*MiB[^]*notify/);

      await row.getByRole("button", { name: "Disconnect" }).click();
      await page.getByRole("dialog").getByRole("button", { name: "Cancel" }).click();
      await row.getByRole("button", { name: "Disconnect" }).click();
      await assertNoMarkupRan(page);
      assert.ok((await app.ask("wamp.session.list")).includes(slow.getSessionId()));
      await page.getByRole("dialog").getByRole("button", { name: "Disconnect" }).click();

      await page.getByText(`Disconnected ${MARKUP}.`).waitFor();
      await page.getByRole("heading", { name: "Every subscriber is keeping up" }).waitFor();
      assert.ok(!(await app.ask("wamp.session.list")).includes(slow.getSessionId()));
      await assertNoMarkupRan(page);
    },
  );

  consoleTest(
    "the verdict is steady while a slow backlog rises and falls",
    GUARDED,
    async (page, connect) => {
      const [slow, app] = [await connect("feed-a"), await connect("app")];
      await stall(slow, app);
      await publishUntil(slow, app, (backlog) => backlog.queued_events >= 64);
      await logIn(page, "admin");
      await heading(page, "A subscriber is slow: feed-a").waitFor();
      const headlines = await watchHeadline(page);

      slow.socket.on("message", () => slow.socket.pause());
      for (let round = 0; round < 2; ++round) {
        await untilVerdictIsCurrent(page, slow, app);
        const peak = (await backlogOf(slow, app)).queued_events;
        while ((await backlogOf(slow, app)).queued_events >= peak) slow.socket.resume();
        slow.socket.pause();
        await untilVerdictIsCurrent(page, slow, app);
        await publishUntil(slow, app, (backlog) => backlog.queued_events > peak);
      }
      assert.deepEqual(await headlines(), ["A subscriber is slow: feed-a"]);
    },
  );

  for (const limit of [{ max_events: 4 }, { max_age_ms: 50 }]) {
    const name = `a stalled subscriber is slow and losing events under ${Object.keys(limit)}`;
    consoleTest(name, GUARDED, async (page, connect) => {
      const [slow, app] = [await connect("feed-a"), await connect("app")];
      await slow.ask("spillway.session.set_policy", { policy: "drop_oldest", ...limit });
      await stall(slow, app);
      await logIn(page, "admin");
      const losing = "A subscriber is slow, and losing events: feed-a";
      await heading(page, losing).waitFor();
      const headlines = await watchHeadline(page);

      // Some looks see a new loss, and some do not.
      for (let round = 0; round < 2; ++round) {
        const { dropped } = await backlogOf(slow, app);
        await publishUntil(slow, app, (backlog) => backlog.dropped > dropped);
        await untilVerdictIsCurrent(page, slow, app);
        await tile(page, /^Events0\/s/).waitFor();
      }
      assert.deepEqual(await headlines(), [losing]);
      await rowWith(region(page, "Largest backlogs"), /feed-a.*slowlosing events/).waitFor();
    });
  }

  consoleTest(
    "a stalled subscriber is slow while the kernel still takes its events",
    GUARDED,
    async (page, connect) => {
      const [slow, healthy, app] = [
        await connect("feed-a"),
        await connect("feed-b"),
        await connect("app"),
      ];
      for (const subscriber of [slow, healthy]) await subscriber.subscribe("news", () => {});
      slow.socket.pause();
      for (const text of ["a", "b", "c"]) await app.publish("news", [text]);
      await logIn(page, "admin");
      await heading(page, "A subscriber is slow: feed-a").waitFor();
      await region(page, "Verdict").getByText("It has left 3 events unconfirmed").waitFor();
      slow.socket.resume();
      await heading(page, "Every subscriber is keeping up").waitFor();
    },
  );

  consoleTest(
    "the chart and the tile count an event that several hold once",
    "",
    async (page, connect) => {
      const [first, app] = [await connect(), await connect()];
      for (const other of [await connect(), await connect()]) {
        await other.subscribe("news", () => {});
        other.socket.pause();
      }
      await stall(first, app);
      await eventually(async () => {
        const { memory, queued_bytes: forEach } = await app.ask("spillway.realm.stats");
        // The two ways of counting must be far apart. The realm's totals follow a moment late.
        if (forEach <= 1.5 * memory.used) return false;
        const figure = `${Number((memory.used / 2 ** 20).toFixed(1))} MiB`;
        const chart = page.getByRole("img", { name: `Backlog: In memory ${figure},` });
        return (await chart.isVisible()) && tile(page, `Backlog in memory${figure}`).isVisible();
      });
      assert.equal(await tile(page, /^Backlog(?! in memory| on disk)/).count(), 0);
    },
  );

  consoleTest(
    "who fell behind comes from the router, with what happened before the page joined",
    GUARDED.replace("[[realm]]", "[[realm]]\nslow_client = {max_events = 8}"),
    async (page, connect) => {
      const app = await connect("app");
      const [recovers, leaves, stays] = [
        await connect("feed-a"),
        await connect("feed-b"),
        await connect(MARKUP),
      ];
      for (const [index, subscriber] of [recovers, leaves, stays].entries())
        await stall(subscriber, app, `news.${index}`);
      recovers.socket.resume();
      leaves.socket.terminate();
      await eventually(async () => (await backlogOf(recovers, app)).cause === "none");

      await logIn(page, "admin");
      const card = region(page, "Who fell behind");
      await rowWith(card, /feed-a.*max_events.*Caught up after/)
        .first()
        .waitFor();
      await rowWith(card, /feed-b.*Left after/).waitFor();
      await rowWith(card, MARKUP).getByText("Behind for").waitFor();
      const recorded = await app.ask("spillway.session.slow_history");
      assert.equal(await card.locator("tbody tr").count(), recorded.length);
      stays.socket.resume();
      await card.getByText("Behind for").waitFor({ state: "detached" });
      await rowWith(card, MARKUP).first().getByText("Caught up after").waitFor();
      await assertNoMarkupRan(page);
    },
  );

  consoleTest(
    "the page says that its data is stale while the router is frozen",
    "",
    async (page, _, router) => {
      await heading(page, "Every subscriber is keeping up").waitFor();
      router.child.kill("SIGSTOP");
      try {
        await heading(page, "The data is stale").waitFor();
        assert.equal(await page.locator("#connection").innerText(), "Stale");
        await open(page, "Topics");
        await page.getByText("The data is stale. The router has not answered for").waitFor();
      } finally {
        router.child.kill("SIGCONT");
      }
      await page.getByText("Live", { exact: true }).waitFor();
      assert.equal(await page.getByText("stale").count(), 0);
    },
  );

  const LIMITED = `${GUARDED}${user("noisy", "limited")}
[[realm.role]]
name = "limited"
permission = [{uri = "news", allow = ["publish"]}]
rate_limit = {messages = 50, burst = "1s"}`;

  consoleTest(
    "a flooding publisher is the busiest sender, and is seen to be throttled",
    LIMITED,
    async (page, connect) => {
      const [noisy] = [await connect("noisy"), await connect("app")];
      for (let request = 1; request <= 5000; ++request)
        noisy.socket.send(`[16,${request},{},"news"]`);
      await logIn(page, "admin");
      const busiest = (card) =>
        region(page, card)
          .locator("tbody tr")
          .first()
          .filter({ hasText: /noisy.*throttled.*[1-9]\d[\d.]*\/s/ });
      await busiest("Busiest senders").waitFor();
      await open(page, "All senders");
      await busiest("Connected sessions").waitFor();
    },
  );
});
