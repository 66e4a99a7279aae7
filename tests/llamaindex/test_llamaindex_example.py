import os
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "llamaindex_agent.py"


def test_the_example_runs_without_a_key():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    done = subprocess.run([sys.executable, EXAMPLE], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "The model is scripted" in done.stdout
    ran = [line.split()[1].split("(")[0] for line in done.stdout.splitlines() if line.startswith("  ran ")]
    assert ran == ["create_refund", "search_tools", "post_chat_message", "track_parcel"]
