import sys
from importlib import import_module
from pathlib import Path

# The benchmarks drive the same routes as the tests.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
import_module("support.offline")
