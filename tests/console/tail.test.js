// The tail and the form that sends, in a real browser against the built program.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

import { MsgpackSerializer } from "wampy/MsgpackSerializer.js";

import { Inbox } from "../stock/js/router.js";
import {
  assertNoMarkupRan,
  consoleSuite,
  consoleTest,
  logIn,
  MARKUP,
  open,
  press,
  region,
  rowWith,
  startTail,
  user,
} from "./rig.js";

async function send(page, verb, uri, args, kwargs = "") {
  await page.getByLabel("Topic or procedure").fill(uri);
  await page.getByLabel("Arguments", { exact: true }).fill(args);
  await page.getByLabel("Keyword arguments").fill(kwargs);
  await press(page, verb);
}

async function tailUntilListening(page, topic, match) {
  await open(page, "Tail & send");
  await startTail(page, topic, match);
  await page.getByText("Listening: 0 events.").waitFor();
}

const outcome = (page) => region(page, "Publish or call").getByRole("status");

const reader = (settings) => `[[realm]]
[[realm.role]]
name = "reader"
permission = [{uri = "shop.", match = "prefix", allow = ["subscribe", "publish"]}]
${settings}
${user("reader", "reader")}`;

consoleSuite("the tail and the form", () => {
  consoleTest(
    "payloads are shown as text, and the form publishes and calls",
    "",
    async (page, connect) => {
      const app = await connect();
      await app.register("echo", ({ argsList }) => ({ argsList }));
      await tailUntilListening(page, "chat.", "Prefix");
      await app.publish("chat.a", [MARKUP]);
      await rowWith(page, "chat.a").getByText(JSON.stringify(MARKUP)).waitFor();

      await send(page, "Call", "echo", JSON.stringify([MARKUP]));
      await outcome(page).getByText(JSON.stringify(MARKUP)).waitFor();
      await assertNoMarkupRan(page);
      await send(page, "Call", "absent", "");
      await outcome(page).getByText("wamp.error.no_such_procedure").waitFor();
      await send(page, "Call", "echo", "{}");
      await outcome(page).getByText("Arguments must be a JSON list").waitFor();

      await press(page, "Stop");
      await page.getByText("Stopped: 1 event.").waitFor();
    },
  );

  consoleTest("what is typed is sent and shown as typed", "", async (page, connect) => {
    const [app, frames] = [await connect(), new Inbox()];
    await app.subscribe("chat", () => {});
    app.socket.on("message", (frame) => frames.put(String(frame)));
    await tailUntilListening(page, "chat");

    const args = '[20.00,1E2,-0.0,9007199254740993,"two  spaces,   three"]';
    const kwargs = '{"constructor":1,"2":[],"1":{"__proto__":null}}';
    await send(page, "Publish", "chat", args, kwargs);
    assert.ok((await frames.next()).endsWith(`,${args},${kwargs}]`));
    assert.equal(await page.locator("td.wide").innerText(), `${args} ${kwargs}`);
  });

  consoleTest(
    "what the router rejects is an error beside the form, and the login stays",
    '[limits]\nmax_message = "64KiB"',
    async (page) => {
      await tailUntilListening(page, "chat");
      const causes = [
        ["[1e999]", "holds a number too large"],
        [`${"[".repeat(200)}${"]".repeat(200)}`, "passes the nesting limit"],
        [`["${"x".repeat(70_000)}"]`, "larger than the limit of 65536 bytes"],
      ];
      for (const [args, cause] of causes) {
        await send(page, "Publish", "chat", args);
        await outcome(page).getByText(cause).waitFor();
      }
      await send(page, "Publish", "chat", "[1]");
      await outcome(page).getByText("Published as").waitFor();
      await page.getByText("Listening: 1 event.").waitFor();
    },
  );

  consoleTest(
    "a gap is shown in its place, also one of unknown size",
    "",
    async (page, connect) => {
      const app = await connect();
      await tailUntilListening(page, "chat");
      await app.publish("chat", ["before"]);
      // MessagePack can hold NaN, and the tail's JSON cannot.
      await (
        await connect(undefined, "", { serializer: new MsgpackSerializer() })
      ).publish("chat", [NaN]);
      await page.getByText("Listening: 1 event, and 1 that the router skipped.").waitFor();

      await app.ask("wamp.session.kill_all", { reason: "wamp.close.system_shutdown" });
      await page.getByText(/^Listening: .* 1 gap of unknown size/).waitFor();
      await app.publish("chat", ["after"]);
      await page.getByText('["after"]').waitFor();
      assert.deepEqual(await page.locator("td.wide").allInnerTexts(), [
        '["after"]',
        "An unknown number of events went missing here (connection lost).",
        "1 event went missing here (unrepresentable).",
        '["before"]',
      ]);
    },
  );

  consoleTest(
    "a refused or revoked tail says so, and not that it listens",
    reader(""),
    async (page, _, router) => {
      await logIn(page, "reader");
      await tailUntilListening(page, "shop.news");
      const card = region(page, "Live tail");
      await startTail(page, "payroll");
      await card.getByText("This login has no right to subscribe to payroll.").waitFor();
      assert.equal(await card.locator(".foot").innerText(), "Refused.");

      await tailUntilListening(page, "shop.news");
      writeFileSync(
        router.config,
        readFileSync(router.config, "utf8").replace('"shop."', '"other."'),
      );
      router.child.kill("SIGHUP");
      await card.getByText("The router has revoked this subscription.").waitFor();
      assert.equal(await card.locator(".foot").innerText(), "Stopped: 0 events.");
    },
  );

  consoleTest(
    "the tail goes on while another view is open, and starts again after a reload",
    "",
    async (page, connect) => {
      const app = await connect();
      await tailUntilListening(page, "chat.", "Prefix");
      await page.getByLabel("Topic or procedure").fill("half.typed");
      await app.publish("chat.a", [1]);
      await open(page, "Topics");
      await rowWith(page, /^chat\.prefix/).waitFor();
      await app.publish("chat.b", [2]);
      await open(page, "Tail & send");
      await page.getByText("Listening: 2 events.").waitFor();
      assert.equal(await page.getByLabel("Topic or procedure").inputValue(), "half.typed");

      await page.reload();
      await page.getByText("Listening: 0 events.").waitFor();
      await app.publish("chat.c", [3]);
      await rowWith(page, "chat.c").waitFor();
    },
  );

  consoleTest(
    "under a resumable role, the console's sessions do not replace each other",
    reader("resume = true"),
    async (page) => {
      await logIn(page, "reader");
      await tailUntilListening(page, "shop.news");
      await send(page, "Publish", "shop.news", "[1]");
      await page.getByText("Listening: 1 event.").waitFor();
      assert.equal(await page.locator("#connection").innerText(), "Live");
    },
  );
});
