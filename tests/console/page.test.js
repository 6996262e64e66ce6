// The page as a whole: its address, the keyboard, small screens and the theme, in a real browser.
import assert from "node:assert/strict";

import {
  consoleSuite,
  consoleTest,
  GUARDED,
  logIn,
  makeDeadLetters,
  open,
  press,
  region,
  rowWith,
  stall,
  startTail,
  user,
} from "./rig.js";

async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 40; ++presses) {
    await page.keyboard.press("Tab");
    if (await target.evaluate((one) => one.matches(":focus-visible"))) return;
  }
  assert.fail("Tab never reaches it");
}

// What sticks out of the screen or is cut off, and the buttons that lie over a cell not their own.
const layoutFaults = (page) =>
  page.locator("body").evaluate((body) => {
    const all = (selector) =>
      [...body.querySelectorAll(selector)].filter((one) => one.checkVisibility());
    const boxOf = (one) => one.getBoundingClientRect();
    const overlap = (one, other) =>
      Math.min(one.right, other.right) - Math.max(one.left, other.left) > 1 &&
      Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top) > 1;
    const cut = all("nav a, td, td *, .head *, .tile, .scroll, .verdict, .notice").filter(
      (one) => boxOf(one).right > body.clientWidth || one.scrollWidth > one.clientWidth + 1,
    );
    const covering = all("td button").filter((one) =>
      all("td").some((cell) => !cell.contains(one) && overlap(boxOf(one), boxOf(cell))),
    );
    return [...cut, ...covering].map((one) => one.outerHTML.slice(0, 120));
  });

consoleSuite("the page", () => {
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
      await rowWith(region(page, "Connected sessions"), "feed-a").waitFor({ state: "detached" });
    },
  );

  const TWO_REALMS = '[[realm]]\nname = "realm1"\n[[realm]]\nname = "other"';

  consoleTest(
    "a reload keeps the realm that was chosen last, and the view's state",
    TWO_REALMS,
    async (page) => {
      await page.goto(new URL("?realm=realm1", page.url()).href);
      await press(page, "Log out");
      await page.getByLabel("Realm").fill("other");
      await press(page, "Log in");
      await open(page, "Sessions");
      await page.getByRole("searchbox").fill("a&b?c");
      await open(page, "Cluster");
      await open(page, "Sessions");
      await page.reload();
      await page.getByText("other · anonymous").waitFor();
      assert.equal(await page.getByRole("searchbox").inputValue(), "a&b?c");
    },
  );

  consoleTest("/console/index.html and /console/ lead to the console", TWO_REALMS, async (page) => {
    for (const path of ["/console/index.html", "/console/"]) {
      await page.goto(new URL(`${path}?realm=other#cluster`, page.url()).href);
      await page.getByText("This router runs alone").waitFor();
      await page.getByText("other · anonymous").waitFor();
    }
  });

  const LONG = "long".repeat(25);

  consoleTest(
    "everything can be read on a phone, a tablet and a laptop",
    GUARDED + user(LONG, "trusted"),
    async (page, connect) => {
      const [app, away] = [await connect("app"), await connect(LONG, "?resume=phone")];
      await away.subscribe("news", () => {});
      away.socket.terminate();
      await stall(await connect(LONG), app, `news.${LONG}`);
      await makeDeadLetters(app, LONG, [[`order.${LONG}`, `["${LONG.repeat(5)}"]`]]);
      await logIn(page, "admin");
      await open(page, "Tail & send");
      await startTail(page, "chat.", "Prefix");
      await page.getByText("Listening").waitFor();
      await app.publish(`chat.${LONG}`, [LONG.repeat(5)]);

      const cardsByLink = {
        "Tail & send": ["Live tail"],
        Overview: ["Largest backlogs", "Who fell behind"],
        Sessions: ["Connected sessions", "Parked sessions", "Ended sessions"],
        Topics: ["Topics"],
        Streams: ["Queues"],
        [`Dead letters of ${LONG}`]: [`Dead letters of ${LONG}`],
      };
      for (const [link, cards] of Object.entries(cardsByLink)) {
        await open(page, link);
        for (const card of cards) await rowWith(region(page, card), LONG).first().waitFor();
        for (const width of [320, 768, 1100, 1280]) {
          await page.setViewportSize({ width, height: 800 });
          // A table sees the new width in one frame, and fits itself to it in the next.
          for (let frame = 0; frame < 3; ++frame)
            await page.evaluate(() => new Promise(globalThis.requestAnimationFrame));
          assert.deepEqual(await layoutFaults(page), [], `${link} at ${width} pixels`);
        }
      }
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
});
