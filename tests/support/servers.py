"""`toolrank serve` in a process of its own, as users run it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from support.mcp_servers import eventually

CATALOGUE = Path(__file__).parents[2] / "examples" / "catalogue"


def command(*arguments, subcommand="serve"):
    return [sys.executable, "-m", "toolrank", subcommand, *map(str, arguments)]


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


class Served:
    """`key` is sent with every request that names no other."""

    def __init__(self, process, log, key):
        self.process, self._log, self.key = process, log, key
        eventually(lambda: "Serving" in self.log or process.poll() is not None, 200)
        assert process.poll() is None, self.log
        self.url = "http://127.0.0.1:" + re.search(r"Serving .*?:(\d+)/", self.log)[1]
        self.http = httpx2.Client(base_url=self.url, headers=bearer(key), timeout=100)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, key=None):
        return self.http.get(path, headers=bearer(key))

    def post(self, path, key=None, **body):
        return self.http.post(path, json=body, headers=bearer(key))

    def search(self, query, key=None, **body):
        """The ids found."""
        reply = self.post("/v1/search", key, query=query, **body).raise_for_status()
        return [hit["id"] for hit in reply.json()["hits"]]

    def call(self, name, key=None, **arguments):
        return self.post("/v1/call", key, name=name, arguments=arguments).raise_for_status().json()

    def states(self):
        return self.get("/healthz").json()["sources"]

    def metric(self, name):
        return float(re.search(rf"^{re.escape(name)} (.+)$", self.get("/metrics").text, re.M)[1])

    @asynccontextmanager
    async def mcp(self, key=None, mode="auto"):
        async with (
            httpx2.AsyncClient(headers=bearer(key or self.key), timeout=100) as http,
            mcp.Client(streamable_http_client(f"{self.url}/mcp", http_client=http), mode=mode) as client,
        ):
            yield client


@contextmanager
def serving(*arguments, key=None, mode="keyword", port=0, subcommand="serve"):
    environment = {**os.environ, "TOOLRANK_API_KEY": key} if key else None
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        process = subprocess.Popen(
            command(*arguments, "--mode", mode, "--port", port, subcommand=subcommand),
            stdout=output,
            stderr=output,
            env=environment,
        )
        try:
            served = Served(process, log, key)
            with served.http:
                yield served
            assert "Traceback" not in served.log, served.log
        finally:
            process.terminate()
            process.wait()


def text_of(result):
    return "\n".join(block.text for block in result.content)


def definitions(result):
    """The tools in the result of `search_tools`."""
    return [json.loads(line) for line in text_of(result).splitlines() if line.startswith("{")]
