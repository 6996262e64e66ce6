// Logs in with a token, and shows the progress of this customer's orders.
/* global autobahn */
const REFRESH_MS = 60_000; // half of a token's life

const byId = (id) => document.getElementById(id);
const say = (text) => (byId("state").textContent = text);

async function post(path, headers) {
  const response = await fetch(path, { method: "POST", headers });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

const shown = new Set();
function onProgress(_args, { order, status }, { publication }) {
  // What the router could not confirm before a cut comes again, with the same publication id.
  if (shown.has(publication)) return;
  shown.add(publication);
  const line = document.createElement("li");
  line.textContent = `Order ${order} is ${status}`;
  byId("progress").append(line);
}

function connect(newToken) {
  const connection = new autobahn.Connection({
    url: `ws://${location.host}/ws`,
    realm: "realm1",
    authmethods: ["ticket"],
    onchallenge: newToken,
    // The ID makes the router keep this tab's events while it is away.
    authextra: { resume: crypto.randomUUID() },
  });
  let refreshing;
  connection.onopen = async (session, { authid, authextra }) => {
    const refresh = async () => session.call("spillway.session.refresh", [await newToken()]);
    refreshing = setInterval(refresh, REFRESH_MS);
    await session.subscribe("spillway.session.on_gap", () => say("Some updates were lost"));
    await session.subscribe(`pizza.customer.${authid}`, onProgress);
    say(`${authextra.resumed ? "Connected again" : "Connected"} as ${authid}`);
  };
  connection.onclose = () => {
    clearInterval(refreshing);
    say("Not connected");
  };
  connection.open();
}

byId("login").onsubmit = async (event) => {
  event.preventDefault();
  const name = new FormData(event.target).get("name").trim().toLowerCase();
  const newToken = () => post(`/token?${new URLSearchParams({ name })}`);
  try {
    await newToken();
  } catch (error) {
    say(error.message);
    return;
  }
  byId("login").hidden = true;
  byId("actions").hidden = false;
  byId("order").onclick = async () => post("/order", { authorization: `Bearer ${await newToken()}` });
  byId("cut").onclick = () => post("/cut");
  connect(newToken);
};
