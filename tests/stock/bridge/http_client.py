"""An HTTP client that shows the wire: it can split, pipeline and leave, on one connection."""

import asyncio
import base64
import datetime
import hmac
import itertools
import json
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from harness import soon

BRIDGE = '[[listener]]\nurl = "ws://127.0.0.1:0"\nbridge = true\n'
_nonces = itertools.count(1)


@dataclass
class Response:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def is_refusal(self, status, cause):
        assert (self.status, self.json["kwargs"]) == (status, {}), self
        assert cause in self.json["args"][0]
        return True


def request(target, body=None, headers=None, method="POST"):
    """`body` is bytes or a value. A header of None is left out."""
    if not isinstance(body, bytes):
        body = b"" if body is None else json.dumps(body).encode()
    usual = {"Host": "127.0.0.1", "Content-Type": "application/json", "Content-Length": len(body)}
    fields = (usual | (headers or {})).items()
    lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in fields if v is not None)]
    return "\r\n".join([*lines, "", ""]).encode() + body


def basic(authid, ticket):
    return {"Authorization": "Basic " + base64.b64encode(f"{authid}:{ticket}".encode()).decode()}


def signed(path, body, key, secret, shift=0):
    """A target with Crossbar's signed query. `shift` moves its timestamp by seconds."""
    time = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=shift)
    query = {"key": key, "timestamp": f"{time:%Y-%m-%dT%H:%M:%S.%fZ}", "seq": 1}
    query["nonce"] = next(_nonces)
    message = "".join(map(str, query.values())).encode() + body
    query["signature"] = base64.urlsafe_b64encode(hmac.digest(secret.encode(), message, "sha256"))
    return f"{path}?{urlencode(query)}"


class Http:
    @classmethod
    async def open(cls, router, url=None, **options):
        self, address = cls(), urlsplit(url or router.urls["ws"])
        self.reader, self.writer = await asyncio.open_connection(
            address.hostname, address.port, **options
        )
        router.adopt(self)
        return self

    async def response(self):
        first, *lines = (await soon(self.reader.readuntil(b"\r\n\r\n"))).decode().split("\r\n")
        headers = {name.lower(): v for name, _, v in (line.partition(": ") for line in lines)}
        body = await soon(self.reader.readexactly(int(headers.get("content-length", 0))))
        return Response(int(first.split()[1]), headers, body)

    def send(self, *arguments, **options):
        self.writer.write(request(*arguments, **options))

    async def post(self, *arguments, **options):
        self.send(*arguments, **options)
        return await self.response()

    async def is_closed(self):
        return await soon(self.reader.read()) == b""

    def drop(self):
        self.writer.transport.abort()


async def post(router, *arguments, **options):
    """On a connection of its own."""
    return await (await Http.open(router)).post(*arguments, **options)
