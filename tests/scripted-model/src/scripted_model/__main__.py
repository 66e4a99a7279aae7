"""`python -m scripted_model PROGRAM.py` runs a program with every vendor's SDK pointed at the stand-in."""

import os
import subprocess
import sys

from ._server import ScriptedModel

if len(sys.argv) < 2:
    sys.exit("usage: python -m scripted_model PROGRAM.py [ARGUMENTS]")

with ScriptedModel() as model:
    done = subprocess.run([sys.executable, *sys.argv[1:]], env=os.environ | model.environment, check=False)
    for number, request in enumerate(model.requests, 1):
        outcome = f"refused: {request.refusal}" if request.refusal else ", ".join(request.visible)
        print(f"Model call {number}, {len(request.visible)} tool(s) in view: {outcome}", file=sys.stderr)
    if not model.requests:
        print("The program made no model call.", file=sys.stderr)
sys.exit(done.returncode)
