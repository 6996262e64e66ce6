// Autobahn|JS, wampy and the guide's page in Chromium, each with its default reconnect settings.
// The argument is nginx's address. It prints what they see as lines of JSON, until its input ends.
import autobahn from "autobahn";
import { Wampy } from "wampy";
import WebSocket from "ws";

import { launchChromium } from "../../console/rig.js";

const ON_GAP = "spillway.session.on_gap";
const address = process.argv[2];
const login = (authid) => ({ realm: "realm1", authid, authmethods: ["ticket"] });
const ticket = () => "open sesame";
const url = `ws://${address}/ws?resume=desk`;

const reporter = (client) => (kind, ...values) => console.log(JSON.stringify([client, kind, ...values]));

function runAutobahn(report) {
  const connection = new autobahn.Connection({ url, ...login("node"), onchallenge: ticket });
  connection.onopen = async (session, details) => {
    report("joined", details.authextra?.resumed);
    await session.subscribe(ON_GAP, ([notice]) => report("gap", notice));
    await session.subscribe("numbers", ([number], _, { publication }) =>
      report("event", number, publication),
    );
    report("subscribed");
  };
  connection.open();
}

// It subscribes again by itself, and does not show publication ids.
async function runWampy(report) {
  const joined = (details) => report("joined", details.authextra?.resumed);
  const options = { ws: WebSocket, onChallenge: ticket, onReconnectSuccess: joined };
  const client = new Wampy(url, { ...login("wampy"), ...options });
  joined(await client.connect());
  await client.subscribe(ON_GAP, ({ argsList }) => report("gap", argsList[0]));
  await client.subscribe("numbers", ({ argsList }) => report("event", argsList[0], null));
  report("subscribed");
}

// Runs in the page. It passes on the lines that the page shows, many at a time.
function watchLines() {
  const lines = [];
  new globalThis.MutationObserver((changes) => {
    const added = changes.flatMap((change) => [...change.addedNodes]);
    lines.push(...added.filter((node) => node.dataset?.kind).map((node) => ({ ...node.dataset })));
  }).observe(globalThis.document, { childList: true, subtree: true });
  setInterval(() => {
    const totals = globalThis.document.getElementById("totals")?.textContent;
    if (lines.length) globalThis.passOn(lines.splice(0), totals);
  }, 50);
}

async function runPage(browser, report) {
  const page = await browser.newPage();
  page.on("pageerror", (error) => console.error(error));
  await page.exposeFunction("passOn", (lines, totals) => {
    report("totals", totals);
    for (const { kind, number, publication, resumed, reason } of lines) {
      if (kind === "event") report(kind, Number(number), Number(publication));
      if (kind === "joined") report(kind, resumed === "true");
      if (kind === "gap") report(kind, { reason });
      if (kind === "subscribed") report(kind);
    }
  });
  await page.addInitScript(watchLines);
  await page.goto(`http://${address}/`);
}

const launching = launchChromium();
process.stdin.resume().on("end", async () => {
  await (await launching).close();
  process.exit();
});
runAutobahn(reporter("node"));
await runWampy(reporter("wampy"));
await runPage(await launching, reporter("chromium"));
