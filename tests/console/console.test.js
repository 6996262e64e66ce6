// The console as an operator uses it, in a real browser against the built program.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { Inbox } from "../stock/js/router.js";
import {
  consoleTest,
  GUARDED,
  logIn,
  MARKUP,
  open,
  provide,
  region,
  rowWith,
  stall,
  user,
} from "./rig.js";

async function assertNoMarkupRan(page) {
  assert.equal(
    await page.locator("main img, main b:text('bold'), dialog img, #toasts img").count(),
    0,
  );
  assert.notEqual(await page.title(), "hit");
}

async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 40; ++presses) {
    await page.keyboard.press("Tab");
    if (await target.evaluate((one) => one.matches(":focus-visible"))) return;
  }
  assert.fail("Tab never reaches it");
}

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
    assert.match(await row.innerText(), /transport[^]*MiB[^]*notify/);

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
  "a backlog that has drained is still told of",
  "[[realm]]\nslow_client = {max_events = 5}",
  async (page, connect) => {
    await page.getByText("No backlog has crossed a limit").waitFor();
    await page.getByText("with a backlog").waitFor();
    const slow = await connect();
    await stall(slow, await connect());
    await rowWith(region(page, "Who fell behind"), "Behind for").waitFor();
    slow.socket.resume();
    await rowWith(
      region(page, "Who fell behind"),
      /max_events.*Caught up after .*none dropped/,
    ).waitFor();
    await region(page, "Verdict")
      .getByText(/The last one, .* It caught up in/)
      .waitFor();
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
    const tile = (text) => page.locator(".tile").filter({ hasText: text });
    await tile(/^Parked1waiting/).waitFor();
    for (const text of ["a", "b", "c"]) await app.publish("news", [text]);
    await tile(/^Backlog.*3 events$/).waitFor();
    await region(page, "Verdict").getByText("Events are kept for 1 parked session.").waitFor();

    await open(page, "Sessions");
    const parked = region(page, "Parked sessions");
    const row = rowWith(parked, MARKUP);
    await row.getByRole("cell", { name: "3", exact: true }).waitFor();
    await assertNoMarkupRan(page);
    await parked.getByRole("searchbox").fill("app");
    await row.waitFor({ state: "detached" });
    await parked.getByRole("searchbox").fill(MARKUP);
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
  "the tail shows payloads as text, and the form publishes and calls",
  "",
  async (page, connect) => {
    const app = await connect();
    await app.register("echo", ({ argsList }) => ({ argsList }));
    await open(page, "Tail & send");
    await page.getByLabel("Topic to tail").fill("chat.");
    await page.getByLabel("Match").selectOption("Prefix");
    await page.getByRole("button", { name: "Tail", exact: true }).click();
    await page.getByText("Listening: 0 events.").waitFor();
    await app.publish("chat.a", [MARKUP]);
    await rowWith(page, "chat.a").getByText(JSON.stringify(MARKUP)).waitFor();

    const send = async (verb, uri, args) => {
      await page.getByLabel("Topic or procedure").fill(uri);
      await page.getByLabel("Arguments", { exact: true }).fill(args);
      await page.getByRole("button", { name: verb, exact: true }).click();
    };
    const outcome = region(page, "Publish or call").getByRole("status");
    await send("Publish", "chat.b", "[9007199254740993]");
    await rowWith(page, "chat.b").getByText("9007199254740993").waitFor();
    await send("Call", "echo", JSON.stringify([MARKUP]));
    await outcome.getByText(JSON.stringify(MARKUP)).waitFor();
    await assertNoMarkupRan(page);
    await send("Call", "absent", "");
    await outcome.getByText("wamp.error.no_such_procedure").waitFor();
    await send("Call", "echo", "{}");
    await outcome.getByText("Arguments must be a JSON list").waitFor();

    await page.getByRole("button", { name: "Stop" }).click();
    await page.getByText("Stopped: 2 events.").waitFor();
  },
);

consoleTest("a dead letter is requeued, and another discarded", GUARDED, async (page, connect) => {
  const [worker, deliveries] = [await connect("app"), new Inbox()];
  await worker.subscribe("spillway.queue.on_message", ({ argsList }) =>
    deliveries.put(argsList[0]),
  );
  const name = { stream: "orders", queue: MARKUP };
  await worker.ask("spillway.queue.join", { ...name, max_attempts: 1 });
  for (const payload of ["first", MARKUP]) {
    await worker.publish("order.new", [payload]);
    await worker.ask("spillway.queue.retry", { delivery: (await deliveries.next()).delivery });
  }
  await logIn(page, "admin");
  await open(page, "Streams");
  await page.getByRole("button", { name: `Dead letters of ${MARKUP}` }).click();
  await page.getByText(JSON.stringify(MARKUP)).waitFor();
  await assertNoMarkupRan(page);

  await page.getByRole("button", { name: "Requeue 1" }).click();
  assert.deepEqual((await deliveries.next()).args, ["first"]);
  await page.getByRole("button", { name: "Discard 2" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Discard" }).click();
  await page.getByText("This queue has no dead letters.").waitFor();
  assert.deepEqual(await worker.ask("spillway.queue.stats", name), {
    pending: 0,
    in_flight: 1,
    dead: 0,
  });
});

consoleTest(
  "it works by keyboard, and a row keeps the focus as it moves",
  GUARDED,
  async (page, connect) => {
    const [victim, app] = [await connect("feed-a"), await connect("app")];
    await tabTo(page, page.getByLabel("Authid"));
    await page.keyboard.type("admin");
    await page.keyboard.press("Tab");
    await page.keyboard.type("open sesame\n");
    await region(page, "Verdict").waitFor();
    await page.keyboard.press("5");
    await page.getByText("This router runs alone").waitFor();
    await tabTo(page, page.getByRole("link", { name: "Sessions", exact: true }));
    await page.keyboard.press("Enter");

    await stall(await connect("feed-b"), app, "first");
    const top = page.locator("tbody tr").first();
    await top.getByText("feed-b").waitFor();
    await tabTo(page, page.getByRole("button", { name: "Disconnect feed-a" }));
    await stall(victim, app, "second");
    await app.publish("second", ["x".repeat(4 << 20)]);
    await top.getByText("feed-a").waitFor();
    await page.keyboard.press("Enter");
    await tabTo(page, page.getByRole("dialog").getByRole("button", { name: "Disconnect" }));
    await page.keyboard.press("Enter");
    await rowWith(page, "feed-a").waitFor({ state: "detached" });
  },
);

consoleTest(
  "a login without rights is told which are missing, and can do nothing",
  GUARDED,
  async (page, connect) => {
    const app = await connect("app");
    const lacks = (right) =>
      page.getByText(`This login has no right to ${right}.`).first().waitFor();
    await logIn(page, "guest");
    await lacks("call spillway.session.slowest");
    await lacks("call spillway.realm.stats");
    await lacks("subscribe to spillway.session.on_slow");
    assert.equal(await page.getByText("keeping up").count(), 0);
    await open(page, "Topics");
    await lacks("call spillway.topic.list");
    await open(page, "Streams");
    await lacks("call spillway.stream.list");
    await open(page, "Tail & send");
    await page.getByLabel("Topic to tail").fill("news");
    await page.keyboard.press("Enter");
    await lacks("subscribe to news");

    await page.getByRole("button", { name: "Log out" }).click();
    await logIn(page, "viewer");
    await open(page, "Sessions");
    await lacks("call wamp.session.get");
    await lacks("call spillway.session.parked");
    await page.getByRole("button", { name: `Disconnect session ${app.getSessionId()}` }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Disconnect" }).click();
    await lacks("call wamp.session.kill");
    assert.ok((await app.ask("wamp.session.list")).includes(app.getSessionId()));
  },
);

const manual = readFileSync(new URL("../../docs/console.md", import.meta.url), "utf8");
const [, OPERATOR_ROLE] = manual.match(/```toml\n([^]*?)```/);

consoleTest(
  "the manual's role lacks no right in any view",
  OPERATOR_ROLE + user("ops", "operator") + user("app", "trusted"),
  async (page, connect) => {
    await (await connect("app")).subscribe("shop.news", () => {});
    await logIn(page, "ops");
    const signsOfLife = {
      Overview: "with a backlog",
      Sessions: "2 sessions.",
      Topics: "1 topic.",
      Streams: "no streams",
      Cluster: "runs alone",
    };
    for (const [view, text] of Object.entries(signsOfLife)) {
      await open(page, view);
      await page.getByText(text).waitFor();
      assert.doesNotMatch(await page.locator("main").textContent(), /no right/);
    }
  },
);

consoleTest(
  "WAMP-CRA works with and without salt, and no secret is stored",
  GUARDED,
  async (page) => {
    await logIn(page, "plain", "wrong", "WAMP-CRA");
    await page.getByRole("alert").getByText("the login was not accepted").waitFor();
    for (const authid of ["plain", "salted"]) {
      await logIn(page, authid, "pässword", "WAMP-CRA");
      await page.getByText(`${authid} (trusted)`).waitFor();
      await page.getByRole("button", { name: "Log out" }).click();
    }
    const stored = JSON.stringify(await page.context().storageState());
    assert.match(stored, /salted/);
    assert.doesNotMatch(stored, /ssword/);
  },
);

consoleTest(
  "it joins again after a shutdown, but not after being killed",
  "",
  async (page, connect) => {
    const admin = await connect();
    await page.getByText("Live", { exact: true }).waitFor();
    await admin.ask("wamp.session.kill_all", { reason: "wamp.close.system_shutdown" });
    await page.getByText("Reconnecting").waitFor();
    await page.getByText("Live", { exact: true }).waitFor();
    await admin.ask("wamp.session.kill_all", { message: "enough" });
    await page.getByRole("alert").getByText("wamp.close.killed: enough").waitFor();
  },
);

consoleTest("the theme follows the system until one is chosen", "", async (page) => {
  const becomes = (theme) => page.locator(`html[data-theme=${theme}]`).waitFor();
  await becomes("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await becomes("dark");
  await page.getByRole("button", { name: "Light theme" }).click();
  await page.reload();
  await becomes("light");
});
