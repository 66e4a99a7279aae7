"""Real LiteLLM proxy processes on loopback, started from the example's configuration."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

CONFIG = Path(__file__).parents[2] / "examples" / "litellm_proxy" / "config.yaml"
MASTER_KEY = "sk-toolrank-test-0123456789abcdef"


class Proxy:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def url(self):
        """Wait until it serves."""
        while not (match := re.search(r"running on (http://127\.0\.0\.1:\d+)", self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.1)
        return match[1]


@contextmanager
def start_proxy(log, config=CONFIG, **variables):
    if not (venv := os.environ.get("TOOLRANK_TEST_LITELLM")):
        pytest.skip("TOOLRANK_TEST_LITELLM does not name a virtual environment with litellm[proxy]")
    program = Path(venv).resolve() / "bin" / "litellm"
    command = [program, "--config", config, "--host", "127.0.0.1", "--port", "0"]
    inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    environment = inherited | {"LITELLM_MASTER_KEY": MASTER_KEY} | variables
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, cwd=log.parent, stdout=output, stderr=output) as process,
    ):
        try:
            yield Proxy(process, log)
        finally:
            process.kill()
