// The console on a cluster. tests/stock/cluster/test_cluster.py runs this, with $SPILLWAY_NATS.
import { once } from "node:events";

import { routerTest } from "../stock/js/router.js";
import { joinAs, launchChromium, open, region, rowWith, stall } from "./rig.js";

routerTest("the console lists the nodes, and disconnects another node's subscriber", async (urls) => {
  const [ofA, ofB, ofC] = [urls.ws, urls.ws, urls.ws];
  const [subscriber, publisher] = [await joinAs(ofB), await joinAs(ofC)];
  const browser = await launchChromium();
  try {
    const id = subscriber.getSessionId();
    await stall(subscriber, publisher);
    const page = await browser.newPage();
    await page.goto(`${ofA.replace(/^ws/, "http")}/console`);
    await page.getByRole("heading", { name: `A subscriber is slow: session ${id}` }).waitFor();
    await page.getByText("The totals and charts are those of node a.").waitFor();

    await page.getByRole("button", { name: `Disconnect session ${id}` }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Disconnect" }).click();
    await rowWith(region(page, "Largest backlogs"), String(id)).waitFor({ state: "detached" });
    subscriber.socket.resume();
    await once(subscriber.socket, "close");

    await open(page, "Cluster");
    await page.getByText("3 of 3").waitFor();
  } finally {
    for (const client of [subscriber, publisher]) client.socket.terminate();
    await browser.close();
  }
});
