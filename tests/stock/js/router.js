// Runs the built program for a test: $SPILLWAY, or else build/spillway.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const binary =
  process.env.SPILLWAY ?? fileURLToPath(new URL("../../../build/spillway", import.meta.url));
const PATIENCE_MS = 60_000;

// A test with a router of its own, which must then exit with 0 and without a sanitizer's report.
// `body` gets the router's URLs by scheme, and `settings` is TOML for its configuration.
export function routerTest(name, body, settings = "") {
  test(name, { timeout: 2 * PATIENCE_MS }, async () => {
    const directory = mkdtempSync(join(tmpdir(), "spillway-"));
    const config = join(directory, "config.toml");
    writeFileSync(config, `spread_after = 1\n${settings}`);
    const listen = ["ws://127.0.0.1:0", "tcp://127.0.0.1:0", `unix://${directory}/socket`];
    const flags = ["--config", config, "--data-dir", join(directory, "data"), "--threads", "4"];
    const router = spawn(binary, [...flags, ...listen.flatMap((url) => ["--listen", url])], {
      stdio: ["ignore", "ignore", "pipe"],
      timeout: PATIENCE_MS,
      killSignal: "SIGKILL",
    });

    let log = "";
    const exited = once(router, "close");
    const ready = new Promise((resolve) => {
      router.stderr.on("data", (text) => {
        log += text;
        if (/\bready$/m.test(log)) resolve();
      });
    });
    const run = async () => {
      await ready;
      const found = [...log.matchAll(/listening on ((\w+):\/\/\S+)/g)];
      await body(Object.fromEntries(found.map(([, url, scheme]) => [scheme, url])));
      return true;
    };

    try {
      assert.ok(await Promise.race([run(), exited.then(() => false)]), `the router ended:\n${log}`);
    } finally {
      router.kill("SIGTERM");
      await exited.finally(() => rmSync(directory, { recursive: true }));
    }
    assert.doesNotMatch(log, /\w+Sanitizer|runtime error:/);
    assert.equal(router.exitCode, 0, log);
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
