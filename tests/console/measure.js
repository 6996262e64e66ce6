// How quick the console and /metrics are with many sessions, of which 100 are stalled:
// node tests/console/measure.js [SESSIONS]. It needs as many descriptors, and is not one of the tests.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import { routerTest } from "../stock/js/router.js";
import { joinAs, launchChromium, open } from "./rig.js";

const SESSIONS = Number(process.argv[2] ?? 10_000);
const STALLED = 100;
const RAW_SOCKET_JSON = Buffer.from([0x7f, 0xf1, 0, 0]);

function frame(message) {
  const body = Buffer.from(JSON.stringify(message));
  return Buffer.concat([Buffer.from([0, 0, body.length >> 8, body.length & 0xff]), body]);
}

// It subscribes, and then reads no more.
async function subscriber(path, topic) {
  const socket = connect(path);
  const hello = frame([1, "realm1", { roles: { subscriber: {} } }]);
  socket.write(Buffer.concat([RAW_SOCKET_JSON, hello, frame([32, 1, {}, topic])]));
  await once(socket, "data");
  return socket.pause();
}

async function median(what, runs, act) {
  const times = [];
  for (let run = 0; run < runs; ++run) {
    const began = performance.now();
    await act();
    times.push(performance.now() - began);
  }
  console.log(`${what}: ${times.sort((a, b) => a - b)[runs >> 1].toFixed(1)} ms`);
}

routerTest(`${SESSIONS} sessions`, async ({ ws, unix }) => {
  const sockets = [];
  const [admin, browser] = [await joinAs(ws), await launchChromium()];
  try {
    while (sockets.length < SESSIONS) {
      const topicOf = (n) => (n < STALLED ? "news" : `device.${n}`);
      const batch = Array.from({ length: 100 }, (_, n) => topicOf(sockets.length + n));
      sockets.push(
        ...(await Promise.all(batch.map((topic) => subscriber(new URL(unix).pathname, topic)))),
      );
    }
    for (let n = 0; n < 200; ++n) await admin.publish("news", ["x".repeat(10_000)]);
    await sleep(1000);

    const site = ws.replace(/^ws/, "http");
    const scrape = async () => (await fetch(`${site}/metrics`)).text();
    await median("GET /metrics", 21, scrape);
    await median("spillway.session.slowest", 9, () => admin.ask("spillway.session.slowest"));
    const page = await browser.newPage();
    await median("from opening the page to the verdict", 5, async () => {
      await page.goto(`${site}/console`);
      await page.getByRole("heading", { name: `${STALLED} subscribers are slow` }).waitFor();
    });

    const cpuSeconds = async () =>
      Number((await scrape()).match(/^process_cpu_seconds_total (.*)/m)[1]);
    const before = await cpuSeconds();
    await sleep(10_000);
    console.log(
      `the router, with the overview open: ${(10 * ((await cpuSeconds()) - before)).toFixed(1)}% of a core`,
    );

    for (const view of ["Sessions", "Topics"]) {
      await median(`showing ${view}`, 1, async () => {
        await open(page, view);
        await page.locator("tbody tr").nth(19).waitFor();
      });
    }
  } finally {
    for (const socket of sockets) socket.destroy();
    admin.socket.terminate();
    await browser.close();
  }
});
