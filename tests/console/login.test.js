// Logging in, and what a login may see, in a real browser against the built program.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { SignJWT } from "jose";

import {
  consoleSuite,
  consoleTest,
  eventually,
  GUARDED,
  logIn,
  open,
  press,
  startTail,
  user,
} from "./rig.js";

const manual = readFileSync(new URL("../../docs/console.md", import.meta.url), "utf8");
const [, OPERATOR_ROLE] = manual.match(/```toml\n([^]*?)```/);

const SECRET = "a secret of at least thirty-two bytes";
const TOKENS = `${OPERATOR_ROLE}
[[realm.jwt]]
issuer = "https://id.example.com"
audience = "console"
secret = "${SECRET}"
algorithms = ["HS256"]
default_role = "operator"`;

consoleSuite("logins", () => {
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
      await lacks("call spillway.session.slow_history");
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
        await eventually(async () => (await page.locator("[aria-busy=true]").count()) === 0);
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

  consoleTest("a token logs in without an authid, and is not stored", TOKENS, async (page) => {
    const token = await new SignJWT({ sub: "alice", iss: "https://id.example.com", aud: "console" })
      .setProtectedHeader({ alg: "HS256" })
      .setExpirationTime("1h")
      .sign(Buffer.from(SECRET));
    await page.getByLabel("Method").selectOption("Token");
    await page.getByLabel("Access token").fill(` ${token} `);
    await press(page, "Log in");
    await page.getByText("alice (operator)").waitFor();
    await open(page, "Tail & send");
    await startTail(page, "shop.news");
    await page.getByText("Listening: 0 events.").waitFor();
    const kept = JSON.stringify([page.url(), await page.context().storageState()]);
    assert.ok(!kept.includes(token));
  });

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
});
