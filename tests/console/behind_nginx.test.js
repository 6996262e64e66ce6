// The console over TLS, behind a real nginx that serves it under a prefix.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import {
  consoleSuite,
  consoleTest,
  eventually,
  findProgram,
  GUARDED,
  heading,
  logIn,
  open,
  rowWith,
  UNLESS_FULL,
} from "./rig.js";

const UNPACKED = fileURLToPath(new URL("../../.cache/nginx/usr/sbin", import.meta.url));
const CERTIFY =
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem";

const configuration = (port, upstream) => `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  ${["client_body", "fastcgi", "proxy", "scgi", "uwsgi"].map((use) => `${use}_temp_path .;`).join(" ")}
  server {
    listen 127.0.0.1:${port} ssl;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    location /router/ {
      proxy_pass ${upstream}/;
      proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
    }
  }
}`;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function withNginx(upstream, body) {
  const program = findProgram(["nginx"], UNPACKED, "/usr/sbin");
  const [cwd, port] = [mkdtempSync(join(tmpdir(), "spillway-nginx-")), await freePort()];
  execFileSync("openssl", CERTIFY.split(" "), { cwd, stdio: "ignore" });
  writeFileSync(join(cwd, "nginx.conf"), configuration(port, upstream));
  const nginx = spawn(program, ["-e", "stderr", "-p", cwd, "-c", "nginx.conf"], {
    stdio: "inherit",
  });
  const exited = once(nginx, "close");
  try {
    // It writes that file once it listens.
    await eventually(() => existsSync(join(cwd, "nginx.pid")));
    await body(`https://127.0.0.1:${port}/router`);
  } finally {
    nginx.kill("SIGKILL");
    await exited;
    rmSync(cwd, { recursive: true });
  }
}

consoleSuite("behind nginx", () => {
  const check = (page, connect) =>
    withNginx(new URL(page.url()).origin, async (site) => {
      const sockets = [];
      page.on("websocket", (socket) => sockets.push(socket.url()));
      await page.goto(`${site}/console/index.html#tail?topic=news`);
      await logIn(page, "salted", "pässword", "WAMP-CRA");
      await page.getByText("Listening: 0 events.").waitFor();
      await (await connect("app")).publish("news", ["over TLS"]);
      await rowWith(page, "over TLS").waitFor();
      await open(page, "Overview");
      await heading(page, "Every subscriber is keeping up").waitFor();
      assert.equal(sockets.at(-1), `${site.replace("https", "wss")}/console`);
    });
  consoleTest("it works over TLS and under a prefix", GUARDED, check, { skip: UNLESS_FULL });
});
