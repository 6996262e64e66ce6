// A pizza shop's backend. It serves the page, issues tokens, and reports each order's progress.
// It holds no connection to the router.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import { jwtVerify, SignJWT } from "jose";

const { ROUTER, TOKEN_SECRET, PORT = 8000, STEP_MS = 1000 } = process.env;
const secret = new TextEncoder().encode(TOKEN_SECRET);
const STEPS = ["received", "rolled out", "topped", "in the oven", "boxed", "on its way", "delivered"];
const FILES = {
  "/": ["index.html", "text/html"],
  "/page.js": ["page.js", "text/javascript"],
  "/autobahn.js": ["../../node_modules/autobahn-browser/autobahn.min.js", "text/javascript"],
};

const tokenFor = (name, role) =>
  new SignJWT({ role })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer("pizza-backend")
    .setAudience("pizza")
    .setSubject(name)
    .setExpirationTime("2m")
    .sign(secret);

// Publishing takes one HTTP request.
async function publish(topic, kwargs) {
  const response = await fetch(`http://${ROUTER}/publish`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${await tokenFor("backend", "backend")}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ topic, kwargs }),
  });
  const answer = await response.json();
  if (!answer.id) throw new Error(`the router refused: ${JSON.stringify(answer)}`);
}

let orders = 0;
async function bake(customer) {
  const order = ++orders;
  for (const status of STEPS) {
    await publish(`pizza.customer.${customer}`, { order, status });
    await sleep(Number(STEP_MS));
  }
}

const sockets = new Set();
const ROUTES = {
  // A real application checks a password here, or leaves this to its identity provider.
  "/token": (_request, query) => {
    const name = query.get("name") ?? "";
    if (!/^[a-z0-9_]{1,32}$/.test(name)) throw new Error("a name has 1 to 32 of a-z, 0-9 and _");
    return tokenFor(name, "customer");
  },
  "/order": async (request) => {
    const token = request.headers.authorization?.replace("Bearer ", "");
    const { payload } = await jwtVerify(token, secret, { algorithms: ["HS256"] });
    bake(payload.sub).catch(console.error);
  },
  "/cut": () => sockets.forEach((socket) => socket.destroy()),
};

const server = createServer(async (request, response) => {
  const answer = (status, body, type = "text/plain") =>
    response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
  try {
    const { pathname, searchParams } = new URL(request.url, "http://backend");
    if (request.method === "POST" && pathname in ROUTES) {
      return answer(200, await ROUTES[pathname](request, searchParams));
    }
    if (!(pathname in FILES)) return answer(404, "not found");
    const [file, type] = FILES[pathname];
    return answer(200, readFileSync(new URL(file, import.meta.url)), type);
  } catch (error) {
    return answer(400, error.message);
  }
});

// Passes each WebSocket on to the router, as nginx would, so that there is something to cut.
server.on("upgrade", (request, browser) => {
  const { hostname, port } = new URL(`http://${ROUTER}`);
  const router = connect(port, hostname);
  const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
  router.write(`GET ${request.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
  for (const [from, to] of [[browser, router], [router, browser]]) {
    sockets.add(from);
    from.on("error", () => {}).on("close", () => sockets.delete(from) && to.destroy()).pipe(to);
  }
});

server.listen(PORT, "127.0.0.1", () => console.log(`Open http://127.0.0.1:${server.address().port}`));
