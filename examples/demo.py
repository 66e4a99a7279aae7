"""What the framework examples share: 237 tools that only echo their calls, and a scripted conversation."""

from pathlib import Path

from scripted_model import ScriptedModel, say, use
from toolrank import load_tools

CATALOGUE = load_tools(Path(__file__).parent / "catalogue")
REQUESTS = ["Refund payment pay_42 to the customer", "Yes, do it", "And where is parcel ZX81?"]
SCRIPT = [
    say("Shall I refund pay_42 in full?"),
    use("create_refund", {"payment_id": "pay_42"}, query="refund a payment"),
    say("Refunded."),
    use("track_parcel", {"tracking_number": "ZX81"}, query="track a parcel"),
    say("It arrives tomorrow."),
]


def start_model(script=SCRIPT):
    """A model on loopback that plays the script. Use it in a `with` block."""
    print("The model is scripted, so no key is needed.")
    return ScriptedModel(*script)


def echo(tool):
    """A function that stands in for a tool of the catalogue."""

    def run(**arguments):
        print(f"  ran {tool.name}({arguments})")
        return "ok"

    return run


def report(selection):
    """For `on_select`: which tools a request or a search has added."""
    if selection.added:
        names = ", ".join(tool.name for tool in selection.added)
        print(f"  {selection.kind} loaded {len(selection.added)} of {selection.total} tools: {names}")


def report_best(selection):
    """For `on_select`: the same, with only the first three names."""
    if selection.query:
        best = ", ".join(tool.name for tool in selection.added[:3])
        print(f"  {selection.kind}: {len(selection.added)} of {selection.total} tools ({best}, ...)")
