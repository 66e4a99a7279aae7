"""Every command, flag, environment variable, extra and entry point of a release is still there."""

import re

import pytest

from released.trees import ROOT, Surface, run


def read(tree, folder):
    surface, printed = Surface(), run(tree, "commands", tree, cwd=folder)
    for part, names in printed["has"].items():
        surface.add(part, *names)
    for part, names in printed["needs"].items():
        surface.add(part, *names, needed=True)
    return surface


@pytest.fixture(scope="module")
def released(release, tmp_path_factory):
    return read(release, tmp_path_factory.mktemp("released"))


def test_no_command_flag_variable_extra_or_entry_point_is_lost(released, tmp_path):
    released.assert_kept_in(read(ROOT, tmp_path))


def test_every_variable_in_the_releases_manual_is_watched(release, released):
    """If not, `commands.py` needs another use, which reads it."""
    pages = "".join(page.read_text() for page in release.glob("docs/*.md"))
    documented = set(re.findall(r"TOOLRANK_(?!TEST_|CI_)[A-Z_]+", pages))
    assert documented
    assert {f"the variable {name}" for name in documented} - set().union(*released.has.values()) == set()
