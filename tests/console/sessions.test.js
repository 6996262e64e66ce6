// Finding a session or a topic, in a real browser against the built program.
import assert from "node:assert/strict";

import {
  assertNoMarkupRan,
  consoleSuite,
  consoleTest,
  eventually,
  GUARDED,
  logIn,
  MARKUP,
  open,
  provide,
  region,
  rowWith,
  tile,
} from "./rig.js";

consoleSuite("sessions and topics", () => {
  consoleTest(
    "a user is found by authid, address or part of an id, also after leaving",
    GUARDED,
    async (page, connect) => {
      const [wanted, gone, app] = [
        await connect("feed-a"),
        await connect("feed-b"),
        await connect("app"),
      ];
      const keysOf = (client, authid) => [
        authid.slice(1),
        `127.0.0.1:${client.port}`,
        String(client.getSessionId()).slice(2, 11),
      ];
      const searches = [
        ["Connected sessions", "Ended sessions", "feed-a", keysOf(wanted, "feed-a")],
        ["Ended sessions", "Connected sessions", "feed-b", keysOf(gone, "feed-b")],
      ];
      await app.ask("wamp.session.kill", { session: gone.getSessionId(), message: MARKUP });
      await logIn(page, "admin");
      await open(page, "Sessions");
      for (const [card, , authid] of searches) await rowWith(region(page, card), authid).waitFor();

      const rowsOf = (card) => region(page, card).locator("tbody tr").allInnerTexts();
      for (const [card, otherCard, authid, keys] of searches) {
        for (const key of keys) {
          await page.getByRole("searchbox").fill("nobody");
          await eventually(async () => (await page.locator("tbody tr").count()) === 0);
          await page.getByRole("searchbox").fill(key);
          await rowWith(region(page, card), authid).waitFor();
          assert.equal((await rowsOf(card)).length, 1);
          assert.deepEqual(await rowsOf(otherCard), []);
        }
      }
      assert.match((await rowsOf("Ended sessions"))[0], /wamp\.close\.killed/);
      await assertNoMarkupRan(page);
    },
  );

  consoleTest(
    "a parked session is counted, listed as text, and not called slow",
    GUARDED,
    async (page, connect) => {
      const [away, app] = [await connect(MARKUP, "?resume=phone"), await connect("app")];
      await away.subscribe("news", () => {});
      away.socket.terminate();
      await logIn(page, "admin");
      await tile(page, /^Parked1waiting/).waitFor();
      for (const text of ["a", "b", "c"]) await app.publish("news", [text]);
      await tile(page, /^Waiting3events/).waitFor();
      await region(page, "Verdict").getByText("Events are kept for 1 parked session.").waitFor();

      await open(page, "Sessions");
      const parked = region(page, "Parked sessions");
      const row = rowWith(parked, MARKUP);
      await row.getByRole("cell", { name: "3", exact: true }).waitFor();
      await assertNoMarkupRan(page);
      await page.getByRole("searchbox").fill("app");
      await row.waitFor({ state: "detached" });
      await page.getByRole("searchbox").fill(MARKUP);
      await row.waitFor();

      await connect(MARKUP, "?resume=phone");
      await parked.getByText("No such session is parked.").waitFor();
    },
  );

  consoleTest("a topic's owner is seen to change", GUARDED, async (page, connect) => {
    const [first, second, app] = [
      await connect("feed-a"),
      await connect("feed-b"),
      await connect("app"),
    ];
    await provide(first);
    await app.subscribe("px.eurusd", () => {});
    await app.subscribe("news", () => {});
    await logIn(page, "admin");
    await open(page, "Topics");
    const row = rowWith(page, "px.eurusd");
    await row.getByText("feed-a").waitFor();

    await provide(second);
    first.socket.terminate();
    await row.getByText("feed-b").waitFor();
    assert.equal(await row.getByText("feed-a").count(), 0);

    await page.getByLabel("Filter topics").fill("px");
    await rowWith(page, "news").waitFor({ state: "detached" });
    await row.getByRole("button", { name: "Subscribers" }).click();
    await page.getByRole("dialog").getByText("app", { exact: true }).waitFor();
  });

  consoleTest(
    "a topic's whole name comes first among thousands that contain it",
    "",
    async (page, connect) => {
      const [first, second] = [await connect(), await connect()];
      const others = Array.from({ length: 2000 }, (_, n) => `a${n}.price`);
      await Promise.all(others.map((topic) => first.subscribe(topic, () => {})));
      await Promise.all(others.slice(0, 60).map((topic) => second.subscribe(topic, () => {})));
      await first.subscribe("price", () => {});

      await open(page, "Topics");
      await page.getByLabel("Filter topics").fill("price");
      await page.locator("tbody tr").first().getByText("price", { exact: true }).waitFor();
      await page.getByText("50 of 2,001 topics.").waitFor();
    },
  );
});
