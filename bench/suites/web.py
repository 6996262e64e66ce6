"""The HTTP bridge beside nginx, and what compression saves and costs."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import servers
from bench.benchmarks import NO_FAULTS, faults_of, wampload
from bench.model import Benchmark, Figures, Subject, Target

LISTENER = '[[listener]]\nurl = "ws://127.0.0.1:0"\n'
BACKEND = """
[[realm]]
user = [{ authid = "backend", role = "backend", ticket = "secret" }]
role = [{ name = "backend", permission = [{ uri = "news", allow = ["publish"] }] }]
"""
WRK_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Basic YmFja2VuZDpzZWNyZXQ="
wrk.body = '{"topic":"news","args":["%s"]}'
""" % ("x" * 128)
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
  access_log off; keepalive_requests 1000000000; default_type application/json;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:%d; location / { return 200 '{"id":1234567890123456}'; } }
}
"""


@contextlib.contextmanager
def nginx(directory: Path) -> Iterator[str]:
    """It serves one fixed answer on the servers' core. Yields its URL."""
    unpacked = Path(__file__).resolve().parents[2] / ".cache/nginx/usr/sbin"
    folders = os.pathsep.join([*os.get_exec_path(), str(unpacked), "/usr/sbin"])
    if (program := shutil.which("nginx", path=folders)) is None:
        raise servers.BenchError("there is no nginx: ./run test unpacks one")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (directory / "nginx.conf").write_text(NGINX_CONFIG % port)
    arguments = ("-e", "stderr", "-p", str(directory), "-c", "nginx.conf")
    with subprocess.Popen(servers.on_core(servers.SERVER_CORE, program, *arguments)) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise servers.BenchError("nginx did not start")
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wrk(url: str, script: Path) -> tuple[int, float]:
    """How many requests were answered, and how many a second."""
    if shutil.which("wrk") is None:
        raise servers.BenchError("wrk is not installed")
    arguments = ("--threads", "1", "--connections", "64", "--duration", "3s", "--script")
    command = servers.on_core(servers.LOAD_CORE, "wrk", *arguments, script, f"{url}/publish")
    report = subprocess.check_output(command, text=True)
    found = re.search(r"(\d+) requests in.*Requests/sec:\s*(\S+)", report, re.DOTALL)
    if found is None or "Non-2xx" in report or "Socket errors" in report:
        raise servers.BenchError(f"requests to {url} failed:\n{report}")
    return int(found[1]), float(found[2])


def publications_at(url: str) -> int:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/metrics") as response:
        metrics = response.read().decode()
    return sum(map(int, re.findall(r"^spillway_publications_total\S* (\d+)", metrics, re.M)))


def http_publish(subject: Subject) -> Figures:
    with tempfile.TemporaryDirectory(prefix="spillway-bench-") as scratch:
        script = Path(scratch, "publish.lua")
        script.write_text(WRK_SCRIPT)
        with nginx(Path(scratch)) as url:
            _, nginx_rate = wrk(url, script)
        with replace(subject, transport="ws").start(f"{LISTENER}bridge = true{BACKEND}") as server:
            url = server.url.replace("ws://", "http://")
            answered, rate = wrk(url, script)
            published = publications_at(url)
    return {
        "per_second": rate,
        "nginx_per_second": nginx_rate,
        "percent_of_nginx": 100 * rate / nginx_rate,
        # A WAMP error has status 200 too.
        "unpublished": max(0, answered - published),
    }


def compressed_fan_out(subject: Subject) -> Figures:
    subject = replace(subject, transport="ws", serializer="json")
    load = "--subs 1000 --size 4096 --records 1 --events 600 --window 32"
    config = f"{LISTENER}compression = true"
    plain, compressed = (wampload(f"{load} --deflate {on}", config)(subject) for on in (0, 1))
    return faults_of(plain, compressed) | {
        "bytes_percent": 100 * compressed["received_bytes"] / plain["received_bytes"],
        "cpu_percent": 100 * compressed["router_cpu_seconds"] / plain["router_cpu_seconds"],
        "plain_cpu_seconds": plain["router_cpu_seconds"],
        "compressed_cpu_seconds": compressed["router_cpu_seconds"],
    }


BENCHMARKS = (
    Benchmark(
        "http-publish",
        http_publish,
        ("per_second", "nginx_per_second", "percent_of_nginx", "unpublished"),
        (Target("percent_of_nginx", "at least", 50), Target("unpublished", "exactly", 0)),
        on_nats=False,
    ),
    Benchmark(
        "compressed-fan-out",
        compressed_fan_out,
        ("bytes_percent", "cpu_percent", "plain_cpu_seconds", "compressed_cpu_seconds"),
        (Target("bytes_percent", "under", 50), Target("cpu_percent", "at most", 100), *NO_FAULTS),
        on_nats=False,
    ),
)
