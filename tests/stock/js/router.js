// Runs the built program for a test: $SPILLWAY, or else build/spillway.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const binary =
  process.env.SPILLWAY ?? fileURLToPath(new URL("../../../build/spillway", import.meta.url));
const PATIENCE_MS = 60_000;

// With $SPILLWAY_NATS, a JSON list of URLs, each test gets three nodes in place of its router.
const nats = process.env.SPILLWAY_NATS;

function start(settings) {
  const directory = mkdtempSync(join(tmpdir(), "spillway-"));
  const config = join(directory, "config.toml");
  writeFileSync(config, `spread_after = 1\n${settings}`);
  const listen = ["ws://127.0.0.1:0", "tcp://127.0.0.1:0", `unix://${directory}/socket`];
  const flags = ["--config", config, "--data-dir", join(directory, "data"), "--threads", "4"];
  const child = spawn(binary, [...flags, ...listen.flatMap((url) => ["--listen", url])], {
    stdio: ["ignore", "ignore", "pipe"],
    timeout: PATIENCE_MS,
    killSignal: "SIGKILL",
  });

  const router = { child, config, log: "", hasCrashed: false };
  router.crash = () => {
    router.hasCrashed = true;
    child.kill("SIGKILL");
  };
  router.exited = once(child, "close").finally(() => rmSync(directory, { recursive: true }));
  router.urls = new Promise((resolve) => {
    child.stderr.on("data", (text) => {
      router.log += text;
      if (!/\bready$/m.test(router.log)) return;
      const found = [...router.log.matchAll(/listening on ((\w+):\/\/\S+)/g)];
      resolve(Object.fromEntries(found.map(([, url, scheme]) => [scheme, url])));
    });
  });
  return router;
}

function startAll(settings, lease) {
  if (!nats) return [start(settings)];
  const cluster = `[cluster]\nnats = ${nats}\nname = "${randomUUID()}"\nlease = "${lease}"`;
  return ["a", "b", "c"].map((node) => start(`${settings}\n${cluster}\nnode = "${node}"`));
}

// A test with a router of its own, which must then exit with 0 and without a sanitizer's report.
// `body` gets the router's URLs by scheme, each time from the next node if there are several, and
// then the routers themselves. `settings` is TOML for the configuration, or a function that gives it.
export function routerTest(name, body, settings = "", { lease = "20s", skip = false } = {}) {
  test(name, { timeout: 2 * PATIENCE_MS, skip }, async (context) => {
    const toml = typeof settings === "function" ? await settings(context) : settings;
    const routers = startAll(toml, lease);
    const run = async () => {
      const urls = await Promise.all(routers.map((router) => router.urls));
      let turn = 0;
      const next = new Proxy(urls[0], { get: (_, scheme) => urls[turn++ % urls.length][scheme] });
      await body(next, routers);
    };

    try {
      const never = new Promise(() => {});
      const ended = routers.map((one) => one.exited.then(() => (one.hasCrashed ? never : one)));
      const early = await Promise.race([run(), ...ended]);
      assert.ok(!early, `the router ended:\n${early?.log}`);
    } finally {
      for (const { child } of routers) child.kill("SIGTERM");
      await Promise.all(routers.map((router) => router.exited));
    }
    for (const { child, log, hasCrashed } of routers) {
      assert.doesNotMatch(log, /\w+Sanitizer|runtime error:/);
      if (!hasCrashed) assert.equal(child.exitCode, 0, log);
    }
  });
}

// Collects what a handler is given, for a test to await in order.
export class Inbox {
  #items = [];
  #wake = () => {};

  put = (item) => {
    this.#items.push(item);
    this.#wake();
  };

  async next() {
    while (this.#items.length === 0) await new Promise((resolve) => (this.#wake = resolve));
    return this.#items.shift();
  }
}
