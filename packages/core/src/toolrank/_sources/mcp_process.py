"""An MCP server as a child process, which cannot outlive toolrank.

The SDK's own stdio transport leaves a server's children behind when the server exits first, or when its
client is killed. It is used on Windows only, where its job object covers both.
"""

import asyncio
import math
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from mcp import StdioServerParameters, stdio_client
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from toolrank._errors import SourceError
from toolrank._limits import MAX_FILE_BYTES
from toolrank._sources.mcp_streams import read_line
from toolrank._sources.settings import Settings

GRACE_SECONDS = 1.0
_STDERR_BYTES = 16 * 2**10
# Beside the SDK's short list: what `npx` and `uvx` need to reach a registry from inside a company.
_INHERITED = {
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "LANG", "LC_ALL", "TMPDIR", "TZ"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
}
# `read` returns when the pipe from toolrank closes, which even `kill -9` brings about.
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'
# Holds the server back until toolrank sends a blank line, so that it never runs without its watchdog.
_GATE = 'read _ && exec "$@"'


class ServerProcess(asyncio.SubprocessProtocol):
    """One run of a server. After it, `exit_code` and `stderr` say what went wrong."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stdout, self._stderr = bytearray(), b""
        self._exited = asyncio.Event()
        self._inbox, self._received = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self.exit_code: int | None = None

    @property
    def stderr(self) -> str:
        text = self._stderr.decode(errors="replace")
        # A line that was cut may begin in the middle of a secret, where it could not be recognised.
        return text if len(self._stderr) < _STDERR_BYTES else text.partition("\n")[2]

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        """The SDK's transport interface. Leaving it ends the server's whole process group."""
        settings = self._settings
        inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
        env = get_default_environment() | inherited | settings.env
        if sys.platform == "win32":
            chosen = {"command": settings.command, "args": settings.args, "cwd": settings.cwd or None}
            async with stdio_client(StdioServerParameters(**chosen, env=env)) as streams:
                yield streams
            return
        outbox, unsent = anyio.create_memory_object_stream[SessionMessage](math.inf)
        with self._inbox, self._received, outbox, unsent:
            with anyio.CancelScope(shield=True):
                child = await self._spawn(env)
            with closing(child), _watchdog(child.get_pid()):
                stdin: Any = child.get_pipe_transport(0)
                stdin.write(b"\n")
                try:
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(_write, unsent, stdin)
                        yield self._received, outbox
                        tasks.cancel_scope.cancel()
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._stop(child, stdin)

    async def _spawn(self, env: dict[str, str]) -> asyncio.SubprocessTransport:
        command, args, cwd = self._settings.command, self._settings.args, self._settings.cwd
        if not shutil.which(Path(cwd, command) if "/" in command else command, path=env.get("PATH")):
            # A whole command line typed as the command may hold secrets.
            program, *rest = command.split(" ")
            hint = "put its arguments in 'args'" if rest else "it is missing, or not executable"
            raise SourceError(f"cannot run {program}: {hint}")
        # A shell drops variables with names such as `api-key`.
        unusual = [f"{name}={value}" for name, value in env.items() if not name.isidentifier()]
        words = ["/usr/bin/env", *unusual, command, *args] if unusual else [command, *args]
        child, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            "/bin/sh",
            "-c",
            _GATE,
            "sh",
            *words,
            env=env,
            cwd=cwd or None,
            start_new_session=True,
        )
        return child

    async def _stop(self, child: asyncio.SubprocessTransport, stdin: asyncio.WriteTransport) -> None:
        stdin.close()
        await self._wait()
        self.exit_code = child.get_returncode()
        for number in (signal.SIGTERM, signal.SIGKILL):
            _signal_group(child.get_pid(), number)
            await self._wait()

    async def _wait(self) -> None:
        with anyio.move_on_after(GRACE_SECONDS):
            await self._exited.wait()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
            return
        self._stdout += data
        if b"\n" in data:
            *lines, self._stdout = self._stdout.split(b"\n")
            for line in lines:
                if message := read_line(bytes(line)):
                    with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                        self._inbox.send_nowait(message)
        elif len(self._stdout) > MAX_FILE_BYTES:
            self._stdout.clear()
            self._stderr += f"\n(a message was past the limit of {MAX_FILE_BYTES >> 20} MB)".encode()
            self._inbox.close()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._inbox.close()

    def process_exited(self) -> None:
        self._exited.set()
        # Its children may hold stdout open. The delay lets its last answer through.
        asyncio.get_running_loop().call_later(0.2, self._inbox.close)


async def _write(messages: AsyncIterator[SessionMessage], stdin: asyncio.WriteTransport) -> None:
    async for item in messages:
        if not stdin.is_closing():
            stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


@contextmanager
def _watchdog(group: int) -> Iterator[None]:
    """Keep a shell waiting that ends the process group if toolrank dies inside this block."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    ) as shell:
        try:
            yield
        finally:
            _signal_group(group, signal.SIGKILL)  # In case an orderly stop was interrupted.
            shell.kill()


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
