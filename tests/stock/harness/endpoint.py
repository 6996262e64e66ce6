"""An HTTP server on loopback, which records each request and answers as the test says."""

import asyncio
from dataclasses import dataclass

from harness.waiting import soon


@dataclass
class Request:
    line: str
    headers: dict
    body: bytes
    writer: asyncio.StreamWriter

    def answer(self, status, body=b"", **headers):
        lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(body)}"]
        lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
        self.writer.write("\r\n".join([*lines, "", ""]).encode() + body)


class Endpoint:
    def __init__(self, tls=None):
        self.requests = asyncio.Queue()
        self._tls = tls
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.sleep(0)  # asyncio closes sockets on its next turn

    async def next(self):
        return await soon(self.requests.get())

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        try:
            while True:
                line, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {n.lower(): v.strip() for n, _, v in (f.partition(":") for f in fields)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                self.requests.put_nowait(Request(line, headers, body, writer))
        except (asyncio.IncompleteReadError, OSError):
            writer.close()
