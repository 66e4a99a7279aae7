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
        outcome = (
            f"was refused: {request.refusal}" if request.refusal else f"showed {len(request.visible)} tools"
        )
        print(f"Model call {number} {outcome}", file=sys.stderr)
sys.exit(done.returncode)
