"""Running and comparing two source trees: a release's, and today's."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]


def sources(tree):
    return sorted(tree.glob("packages/*/src"))


def python_path(tree):
    """It comes before the installed packages, which are today's."""
    return os.pathsep.join(map(str, [*sources(tree), ROOT / "tests"]))


def run(tree, module, *arguments, cwd):
    """Run a module of this folder on a tree's packages. Returns the JSON on its last line."""
    command = [sys.executable, "-m", f"released.{module}", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": python_path(tree)}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


class Surface:
    """What each part of a version has, and what a caller must give it. Each part is in another's `has`."""

    def __init__(self):
        self.has, self.needs = defaultdict(set), defaultdict(set)

    def add(self, part, *names, needed=False):
        self.has[part].update(names)
        if needed:
            self.needs[part].update(names)

    def assert_kept_in(self, later):
        """Fail with everything that would stop a program that was written for this version."""
        assert self.has
        kept = [part for part in self.has if part in later.has]
        lost = [f"{part} has lost {name}" for part in kept for name in self.has[part] - later.has[part]]
        new = [f"{part} now needs {name}" for part in kept for name in later.needs[part] - self.needs[part]]
        assert not lost + new, "\n".join(sorted(lost + new))
