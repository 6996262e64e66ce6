// Each way of logging in that Autobahn|JS and wampy have.
import assert from "node:assert/strict";

import autobahn from "autobahn";
import { Wampy } from "wampy";
import WebSocket from "ws";

import { routerTest } from "./router.js";

const { auth_cra: cra, auth_cryptosign: cryptosign, nacl } = autobahn;
const keysOf = (secret) => nacl.sign.keyPair.fromSeed(Buffer.alloc(32, secret));
const pubkey = Buffer.from(keysOf("right").publicKey).toString("hex");

const config = `
[[realm]]
role = [{name = "clerk"}]
user = [
  {authid = "plain", role = "clerk", ticket = "right", secret = "right", public_keys = ["${pubkey}"]},
  {authid = "salted", role = "clerk", secret = "right", salt = "pepper", iterations = 10},
  {authid = "local", role = "clerk", uid = ${process.getuid()}},
]`;

const signWith = (secret) => (method, extra) => {
  if (method === "ticket") return secret;
  if (method === "cryptosign") return cryptosign.sign_challenge(keysOf(secret), extra);
  const { salt, iterations, keylen, challenge } = extra;
  return cra.sign(salt ? cra.derive_key(secret, salt, iterations, keylen) : secret, challenge);
};

// Each gives WELCOME's details, or rejects with ABORT's reason as `errorUri`.
const clients = {
  autobahn: (transport, hello, sign) =>
    new Promise((resolve, reject) => {
      const connection = new autobahn.Connection({
        ...hello,
        transports: [typeof transport === "string" ? { type: "websocket", url: transport } : transport],
        onchallenge: (_session, method, extra) => sign(method, extra),
        max_retries: 0,
      });
      connection.onopen = (_session, details) => resolve(details);
      connection.onclose = (_how, { reason }) => {
        reject({ errorUri: reason });
        return true;
      };
      connection.open();
    }),
  wampy: (url, hello, onChallenge) =>
    new Promise((resolve, reject) => {
      const options = { ...hello, onChallenge, onError: reject, autoReconnect: false };
      new Wampy(url, { ...options, ws: WebSocket }).connect().then(resolve, reject);
    }),
};

for (const [client, logIn] of Object.entries(clients)) {
  for (const [method, authid] of [
    ["ticket", "plain"],
    ["wampcra", "plain"],
    ["wampcra", "salted"],
    ["cryptosign", "plain"],
  ]) {
    const hello = { realm: "realm1", authid, authmethods: [method], authextra: { pubkey } };
    const body = async ({ ws }) => {
      const details = await logIn(ws, hello, signWith("right"));
      assert.deepEqual([details.authrole, details.authmethod], ["clerk", method]);
      await assert.rejects(logIn(ws, hello, signWith("wrong")), {
        errorUri: "wamp.error.authentication_denied",
      });
    };
    routerTest(`${client}: ${method} admits the ${authid} user by its secret alone`, body, config);
  }
}

routerTest(
  "autobahn: a Unix socket tells who its peer is",
  async ({ unix }) => {
    const transport = { type: "rawsocket", path: new URL(unix).pathname };
    assert.equal((await clients.autobahn(transport, { realm: "realm1" })).authid, "local");
  },
  config,
);
