"""The docs' examples print what they show, their figures are the saved ones, and their links work."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NUMBER = r"\d[\d,]*(?:\.\d+)?"
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("packages/*/README.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages(language=""):
    chosen = [page for page in PAGES if not language or blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    """A folder that looks like the repository's root to an example, and that it may write to."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pages("python")
@pytest.mark.usefixtures("in_a_clone", "model")
def test_python_examples_run(page):
    Path("page.py").write_text("\n\n".join(blocks(page, "python")))
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def reads_as(line, shown):
    """Its numbers may be a little off, since processors round the encoder's arithmetic differently."""
    words = [re.sub(rf"{NUMBER}|─+", "#", text).split() for text in (line, shown)]
    numbers = [[float(one.replace(",", "")) for one in re.findall(NUMBER, text)] for text in (line, shown)]
    return words[0] == words[1] and numbers[0] == pytest.approx(numbers[1], rel=0.05, abs=0.02)


@pages("console")
@pytest.mark.usefixtures("in_a_clone")
def test_commands_print_what_is_shown(page, tmp_path):
    """A page's commands share one shell. A line of `...` stands for output that is left out."""
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    script = "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-ec", script], env=env, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    for (_, shown), printed in zip(steps, done.stdout.split("\0")[:-1], strict=True):
        lines = iter(printed.splitlines())
        for expected in shown.splitlines():
            assert expected == "..." or any(reads_as(line, expected) for line in lines), (expected, printed)
        assert not shown or "..." in shown or len(shown.splitlines()) == len(printed.splitlines()), printed


@pytest.mark.usefixtures("in_a_clone")
def test_a_page_can_be_tried_without_a_key():
    Path("page.py").write_text(blocks(ROOT / "docs" / "anthropic.md", "python")[0])
    command = [sys.executable, "-m", "scripted_model", "page.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    shown = re.search(r"Model call 1, \d+ tool\(s\) in view: (.*)", done.stderr)[1].split(", ")
    assert "create_refund" in shown
    assert len(shown) < 20


@pages()
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("module", sorted(path.name for path in ROOT.glob("packages/*/src/toolrank*")))
def test_the_reference_has_every_public_name(module):
    reference = (ROOT / "docs" / "python.md").read_text()
    assert [
        name for name in [module, *importlib.import_module(module).__all__] if f"`{name}`" not in reference
    ] == []


def test_the_readme_leads_to_every_guide():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("page", ["README.md", "docs/benchmarks.md"])
def test_the_tables_are_those_of_the_saved_results(page):
    code = f"from benchmarks.report import ROOT, rewritten; print(rewritten(ROOT / {page!r}), end='')"
    written = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", code], cwd=ROOT, capture_output=True, check=True
    )
    assert b"<!-- end -->" in written.stdout
    assert written.stdout == (ROOT / page).read_bytes()
