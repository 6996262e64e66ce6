// Counts the numbers that arrive. Autobahn|JS reconnects by itself, with its default settings.
/* global autobahn */
const LINES_SHOWN = 30;

// The ID is all that resuming takes. It is an anonymous client's secret, so it is random.
const query = location.search === "?plain" ? "" : `?resume=${crypto.randomUUID()}`;
const connection = new autobahn.Connection({
  url: `ws://${location.host}/ws${query}`,
  realm: "realm1",
});

const handled = new Set(); // a page that lives long would keep only the latest
const totals = { received: 0, missing: 0, repeated: 0 };
let latest;

function show(kind, text, data = {}) {
  const log = document.getElementById("log");
  const line = document.createElement("li");
  line.textContent = text;
  Object.assign(line.dataset, { kind, ...data });
  log.prepend(line);
  log.children[LINES_SHOWN]?.remove();
  // A replay soon pushes these lines out of the log.
  if (["joined", "closed", "gap"].includes(kind)) document.getElementById("state").textContent = text;
}

function onNumber([number], _, { publication }) {
  // What the router could not confirm comes again, with the same publication id.
  if (handled.has(publication)) {
    totals.repeated++;
    show("event", `${number} again`, { number, publication });
  } else {
    handled.add(publication);
    totals.received++;
    if (number > latest) totals.missing += number - latest - 1;
    latest = number;
    show("event", number, { number, publication });
  }
  document.getElementById("totals").textContent =
    `${totals.received} received, ${totals.missing} missing, ${totals.repeated} repeated`;
}

function onGap([{ dropped, reason }]) {
  show("gap", `The router lost ${dropped ?? "an unknown number of"} events: ${reason}`, { reason });
}

connection.onopen = async (session, details) => {
  const resumed = details.authextra?.resumed === true;
  show("joined", resumed ? "Connected, and resumed" : "Connected", { resumed });
  await session.subscribe("spillway.session.on_gap", onGap);
  await session.subscribe("numbers", onNumber);
  show("subscribed", "Subscribed");
};
connection.onclose = () => show("closed", "Not connected");
connection.open();
