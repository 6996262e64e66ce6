// Tokens from the package jose, with Autobahn|JS.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { after } from "node:test";

import autobahn from "autobahn";
import { SignJWT, exportJWK, generateKeyPair } from "jose";

import { opened } from "./clients.js";
import { Inbox, routerTest } from "./router.js";

const PUBLIC = ["RS256", "ES256", "EdDSA"];
const secret = randomBytes(32).toString("hex");
const shared = { iss: "backend", alg: "HS256", privateKey: Buffer.from(secret) };

async function generateKeys(generation) {
  const generate = async (alg) => {
    const { publicKey, privateKey } = await generateKeyPair(alg);
    const kid = `${alg}-${generation}`;
    const jwk = { ...(await exportJWK(publicKey)), alg, kid, use: "sig" };
    return { iss: "provider", alg, kid, privateKey, jwk };
  };
  return Promise.all(PUBLIC.map(generate));
}

const [oldKeys, newKeys] = await Promise.all([generateKeys(1), generateKeys(2)]);
let published = oldKeys;
const provider = createServer((_, response) => {
  response.end(JSON.stringify({ keys: published.map((key) => key.jwk) }));
}).listen(0, "127.0.0.1");
await once(provider, "listening");
provider.unref();
after(() => provider.close());

const REALM = `
[[realm]]
name = "realm1"
[[realm.role]]
name = "driver"
resume = true
permission = [{ uri = "driver.{authid}", allow = ["subscribe"] }]
[[realm.role]]
name = "office"
permission = [{ uri = "driver.", match = "prefix", allow = ["publish"] }]
[[realm.jwt]]
issuer = "backend"
audience = "fleet"
secret = "${secret}"
leeway = "1s"
default_role = "driver"
`;
const PROVIDER = `
[[realm.jwt]]
issuer = "provider"
audience = "fleet"
jwks_url = "http://127.0.0.1:${provider.address().port}/keys"
algorithms = ${JSON.stringify(PUBLIC)}
authid_prefix = "id:"
default_role = "driver"
`;

function sign({ iss, alg, kid, privateKey }, claims = {}, seconds = 600) {
  return new SignJWT({ iss, aud: "fleet", sub: "ann", ...claims })
    .setProtectedHeader({ alg, kid })
    .setExpirationTime(Date.now() / 1000 + seconds)
    .sign(privateKey);
}

function connect(url, onchallenge, options = { max_retries: 0 }) {
  return new autobahn.Connection({ url, realm: "realm1", authmethods: ["ticket"], onchallenge, ...options });
}

const logIn = (url, token) => opened(connect(url, () => token));

routerTest(
  "jose's tokens log in by each algorithm, before and after the keys are rotated",
  async (urls) => {
    const url = urls.ws;
    for (const keys of [oldKeys, newKeys]) {
      published = keys;
      for (const key of [shared, ...keys]) {
        const session = await logIn(url, sign(key));
        await session.subscribe(key === shared ? "driver.ann" : "driver.id:ann", () => {});
        await assert.rejects(session.subscribe("driver.bob", () => {}), { error: "wamp.error.not_authorized" });
      }
    }
    await assert.rejects(logIn(url, sign(oldKeys[0])), /could not join/);
  },
  REALM + PROVIDER,
);

routerTest(
  "Autobahn logs in again by itself when its token expires, and misses no event",
  async (urls) => {
    const office = await logIn(urls.ws, sign(shared, { sub: "office", role: "office" }));
    const publish = (number) => office.publish("driver.ann", [number], {}, { acknowledge: true });
    const [sessions, closes, events, gaps] = [new Inbox(), new Inbox(), new Inbox(), []];
    const tokens = new Inbox();
    const connection = connect(urls.ws, () => tokens.next(), { initial_retry_delay: 0.05 });
    connection.onopen = async (session, details) => {
      await session.subscribe("spillway.session.on_gap", ([gap]) => gaps.push(gap));
      await session.subscribe("driver.ann", ([number]) => events.put(number));
      sessions.put([session, details.authextra.resumed]);
    };
    connection.onclose = () => closes.put(true);
    const issued = Math.floor(Date.now() / 1000);
    tokens.put(await sign(shared, { iat: issued - 1 }));
    connection.open();
    try {
      const [first] = await sessions.next();
      await publish(1);
      assert.equal(await events.next(), 1);
      // A newer token may have less time, so the session is ready before its time runs out. A slow
      // machine may take longer than the token lasts.
      for (let seconds = 0.2; ; seconds *= 2) {
        const token = await sign(shared, { iat: issued }, seconds);
        const outcome = await first.call("spillway.session.refresh", [token]).catch((e) => e);
        if (outcome.error !== "wamp.error.authentication_denied") break;
      }
      await closes.next();

      await publish(2);
      tokens.put(await sign(shared));
      const [, resumed] = await sessions.next();
      assert.equal(resumed, true);
      await publish(3);
      const seen = [await events.next()];
      while (seen.at(-1) !== 3) seen.push(await events.next());
      assert.deepEqual(seen.filter((number) => number !== 1), [2, 3]);
      assert.deepEqual(gaps, []);
    } finally {
      connection.close();
    }
  },
  REALM,
);
