"""The command: its options, its record and its summary."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from toolrank import UsageError
from toolrank.adapter import Json
from toolrank.adapter.cli import Redactor, show, show_table
from toolrank_openai._probe.phases import PHASES, Attempt, Fault, Phase, advice

if TYPE_CHECKING:
    from toolrank_openai._probe.endpoint import Endpoint

_OWN_FIELDS = {"messages", "model", "stream", "tool_choice", "tools"}
_DETAIL_CHARACTERS = 300


@dataclass(frozen=True)
class Result:
    model: str
    attempt: int
    phase: str
    ok: bool
    detail: str
    seconds: float
    http_status: int | None


def probe(
    models: Annotated[list[str], typer.Option(help="The models to try, separated by commas.")],
    more_models: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="MODEL")] = None,
    base_url: Annotated[
        str | None, typer.Option(envvar="OPENAI_BASE_URL", help="The API's root. By default, OpenAI's.")
    ] = None,
    attempts: Annotated[int, typer.Option(min=1, help="How often to run each phase.")] = 1,
    output: Annotated[Path | None, typer.Option(help="Write one JSON line for each phase here.")] = None,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for each answer.")] = 60,
    skip_streaming: Annotated[bool, typer.Option("--skip-streaming", help="Do not stream.")] = False,
    print_plan: Annotated[bool, typer.Option("--print-plan", help="List the phases; send nothing.")] = False,
    extra_body: Annotated[str, typer.Option(help="A JSON object to add to every request.")] = "{}",
) -> None:
    """Test whether an OpenAI-compatible endpoint can be trusted with tools. The key is OPENAI_API_KEY."""
    # `--models a b` leaves b as an argument.
    listed = ",".join([*models, *(more_models or ())]).split(",")
    names = list(dict.fromkeys(filter(None, map(str.strip, listed))))
    if not names:
        raise UsageError("--models needs the name of at least one model")
    phases = [phase for phase in PHASES if not (phase.stream and skip_streaming)]
    extra = _read_extra_body(extra_body)
    if print_plan:
        _show_plan(names, attempts, phases)
        return
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    redact = Redactor()
    redact.add([key])
    redact.add_secrets_in(base_url or "")
    endpoint = _connect(base_url, key, timeout, extra)
    results = []
    with endpoint.client, _open(output) as lines:
        for result in _run(endpoint, names, attempts, phases, redact):
            results.append(result)
            print(json.dumps(asdict(result)), file=lines, flush=True)
            verdict = "ok" if result.ok else f"FAILED: {result.detail}"
            show(f"{result.model} #{result.attempt} {result.phase} ({result.seconds:.1f} s) {verdict}")
    _show_summary(results, names, attempts, phases)
    if not all(result.ok for result in results):
        raise typer.Exit(1)


def _read_extra_body(text: str) -> Json:
    fields = None
    with suppress(ValueError, RecursionError):
        fields = json.loads(text.strip() or "{}")
    if not isinstance(fields, dict):
        raise UsageError("""--extra-body must be one JSON object, such as '{"reasoning_effort": "none"}'""")
    if taken := sorted(_OWN_FIELDS & fields.keys()):
        raise UsageError(f"--extra-body cannot set {', '.join(taken)}: the probe does")
    return fields


def _connect(base_url: str | None, key: str, timeout: float, extra: Json) -> "Endpoint":
    import httpx2
    import openai

    from toolrank_openai._probe.endpoint import Endpoint

    if not (base_url or key):
        raise UsageError("Give --base-url, or set OPENAI_API_KEY to probe OpenAI itself")
    if not (key.isascii() and key.isprintable()):
        raise UsageError("OPENAI_API_KEY holds characters that cannot go in a header")
    try:
        # Local servers want no key, but the SDK does.
        client = openai.OpenAI(base_url=base_url, api_key=key or "none", max_retries=0)
    except httpx2.InvalidURL:
        client = None
    if not client or client.base_url.scheme not in ("http", "https") or not client.base_url.host:
        raise UsageError("--base-url must be a URL such as http://localhost:8080/v1")
    return Endpoint(client, timeout, extra)


def _open(path: Path | None) -> TextIO:
    try:
        return (path or Path(os.devnull)).open("w", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from error


def _run(
    endpoint: "Endpoint", models: Sequence[str], attempts: int, phases: Sequence[Phase], redact: Redactor
) -> Iterator[Result]:
    for model in models:
        for number in range(1, attempts + 1):
            attempt = Attempt(endpoint.ask, model)
            for phase in phases:
                started, endpoint.status = time.perf_counter(), None
                try:
                    ok, detail = True, phase.run(attempt, phase.stream)
                except Fault as fault:
                    ok, detail = False, " ".join(redact(str(fault)).split())[:_DETAIL_CHARACTERS]
                seconds = round(time.perf_counter() - started, 3)
                yield Result(model, number, phase.name, ok, detail, seconds, endpoint.status)


def _show_plan(models: Sequence[str], attempts: int, phases: Sequence[Phase]) -> None:
    show_table(["phase", "requests", "checks"], [(one.name, one.requests, one.about) for one in phases])
    requests = len(models) * attempts * sum(phase.requests for phase in phases)
    show(f"\nModels: {', '.join(models)}. Attempts: {attempts}. At most {requests} requests.")


def _show_summary(
    results: Sequence[Result], models: Sequence[str], attempts: int, phases: Sequence[Phase]
) -> None:
    passes = Counter((result.model, result.phase) for result in results if result.ok)
    show()
    rows = [[one.name, *(f"{passes[model, one.name]}/{attempts}" for model in models)] for one in phases]
    show_table(["passed", *models], rows)
    show()
    for model in models:
        failed = {phase.name for phase in phases if passes[model, phase.name] < attempts}
        show(f"Advice for {model}: {advice(failed)}")
