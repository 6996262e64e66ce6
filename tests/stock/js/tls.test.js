// The JavaScript clients over wss://, to a listener that requires a client certificate.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import autobahn from "autobahn";
import { Wampy } from "wampy";
import WebSocket from "ws";

import { opened } from "./clients.js";

const binary =
  process.env.SPILLWAY ?? fileURLToPath(new URL("../../../build/spillway", import.meta.url));
const PATIENCE_MS = 60_000;
const CONFIG = `[[listener]]
url = "wss://127.0.0.1:0"
certificate = "cert.pem"
key = "key.pem"
client_ca = "cert.pem"
require_client_certificate = true
`;

// One self-signed certificate is the router's, the clients' and their authority's.
function makeCertificate(cwd) {
  const request = `req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test
    -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem`;
  execFileSync("openssl", request.split(/\s+/), { cwd, stdio: "pipe" });
  const cert = readFileSync(join(cwd, "cert.pem"));
  return { ca: cert, cert, key: readFileSync(join(cwd, "key.pem")) };
}

async function urlOf(router) {
  for await (const line of createInterface({ input: router.stderr })) {
    const found = /listening on (\S+)/.exec(line);
    if (found) return found[1];
  }
  throw new Error("the router ended");
}

function joinAutobahn(url, tlsConfiguration) {
  const options = { url, realm: "realm1", tlsConfiguration, max_retries: 0 };
  return opened(new autobahn.Connection(options));
}

test("wampy calls Autobahn|JS over wss://", { timeout: 2 * PATIENCE_MS }, async () => {
  const cwd = mkdtempSync(join(tmpdir(), "spillway-"));
  const tls = makeCertificate(cwd);
  writeFileSync(join(cwd, "config.toml"), CONFIG);
  const router = spawn(binary, ["--config", "config.toml"], {
    cwd,
    stdio: ["ignore", "ignore", "pipe"],
    timeout: PATIENCE_MS,
    killSignal: "SIGKILL",
  });
  const exited = once(router, "exit");
  try {
    const url = await urlOf(router);
    router.stderr.resume();
    const callee = await joinAutobahn(url, tls);
    await callee.register("shout", ([text]) => text.toUpperCase());

    class SecureSocket extends WebSocket {
      constructor(address, protocols) {
        super(address, protocols, tls);
      }
    }
    const caller = new Wampy(url, { realm: "realm1", ws: SecureSocket, autoReconnect: false });
    await caller.connect();
    const { argsList } = await caller.call("shout", ["tea".repeat(50_000)]);
    assert.equal(argsList[0], "TEA".repeat(50_000));
    await assert.rejects(once(new WebSocket(url, "wamp.2.json", { ca: tls.ca }), "open"), {
      message: /certificate required/,
    });
  } finally {
    router.kill("SIGTERM");
    await exited.finally(() => rmSync(cwd, { recursive: true }));
  }
  assert.equal(router.exitCode, 0);
});
