// The console on a cluster. tests/stock/cluster/test_cluster.py runs this, with $SPILLWAY_NATS.
import { once } from "node:events";

import {
  consoleSuite,
  consoleTest,
  GUARDED,
  heading,
  logIn,
  open,
  press,
  region,
  rowWith,
  stall,
  startTail,
  tile,
  UNLESS_FULL,
} from "./rig.js";

// The page is on node a. Clients join b, c, a and so on.
consoleSuite("on three nodes", () => {
  const followsUser = async (page, connect) => {
    const [subscriber, publisher] = [await connect("feed-a"), await connect("app")];
    await stall(subscriber, publisher);
    await logIn(page, "admin");
    await heading(page, "A subscriber is slow: feed-a").waitFor();
    await page.getByText("The totals and charts are those of node a.").waitFor();
    await rowWith(region(page, "Who fell behind"), /feed-a.*Behind for/).waitFor();

    const row = rowWith(region(page, "Largest backlogs"), /feed-a.*on node b/);
    await press(row, "Disconnect feed-a");
    await press(page.getByRole("dialog"), "Disconnect");
    await row.waitFor({ state: "detached" });
    subscriber.socket.resume();
    await once(subscriber.socket, "close");

    await open(page, "Sessions");
    await page.getByRole("searchbox").fill("feed");
    await rowWith(region(page, "Ended sessions"), /feed-a.*wamp\.close\.killed/).waitFor();
  };
  consoleTest(
    "another node's slow subscriber is disconnected, and found afterwards",
    GUARDED,
    followsUser,
    {
      skip: UNLESS_FULL,
    },
  );

  const seesDeath = async (page, _, ...nodes) => {
    await open(page, "Tail & send");
    await startTail(page, "news");
    await page.getByText("Listening: 0 events").waitFor();
    await open(page, "Cluster");
    await tile(page, "3 of 3").waitFor();

    nodes[2].crash();
    const dead = rowWith(region(page, "Nodes"), /^cdead/);
    await dead.waitFor();
    await open(page, "Tail & send");
    await rowWith(page, "An unknown number of events went missing here (cluster).")
      .first()
      .waitFor();

    await open(page, "Overview");
    await page.reload();
    await page.getByText("2 of 3 nodes are up. Node c is dead.").waitFor();
    await open(page, "Cluster");
    await tile(page, "2 of 3").waitFor();
    await dead.waitFor();
  };
  consoleTest("a dead node is counted and named, and the tail shows its gap", "", seesDeath, {
    skip: UNLESS_FULL,
    lease: "6s",
  });
});
