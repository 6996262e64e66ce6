// Joins realm1 with each stock JavaScript client, configured as its manual says.
import autobahn from "autobahn";
import { Wampy } from "wampy";
import { CborSerializer } from "wampy/CborSerializer.js";
import { JsonSerializer } from "wampy/JsonSerializer.js";
import { MsgpackSerializer } from "wampy/MsgpackSerializer.js";
import WebSocket from "ws";

export const SERIALIZERS = ["json", "msgpack", "cbor"];

function autobahnTransport(url) {
  const { protocol, hostname, port, pathname } = new URL(url);
  if (protocol === "ws:") return { type: "websocket", url };
  if (protocol === "unix:") return { type: "rawsocket", path: pathname };
  return { type: "rawsocket", host: hostname, port: Number(port) };
}

export function joinAutobahn(url, serializer) {
  const Serializer = {
    json: autobahn.serializer.JSONSerializer,
    msgpack: autobahn.serializer.MsgpackSerializer,
    cbor: autobahn.serializer.CBORSerializer,
  }[serializer];
  const connection = new autobahn.Connection({
    realm: "realm1",
    transports: [autobahnTransport(url)],
    serializers: [new Serializer()],
    max_retries: 0,
  });
  return opened(connection);
}

// The session of an Autobahn connection.
export function opened(connection) {
  return new Promise((resolve, reject) => {
    connection.onopen = resolve;
    connection.onclose = (reason) => {
      reject(new Error(`Autobahn could not join: ${reason}`));
      return true; // do not reconnect
    };
    connection.open();
  });
}

export async function joinWampy(url, serializer) {
  const Serializer = { json: JsonSerializer, msgpack: MsgpackSerializer, cbor: CborSerializer }[
    serializer
  ];
  const client = new Wampy(url, {
    realm: "realm1",
    ws: WebSocket,
    serializer: new Serializer(),
    autoReconnect: false,
  });
  await client.connect();
  return client;
}
