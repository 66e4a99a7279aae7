"""The distributions are released as one, and each declares what it imports."""

import ast
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECTS = {
    path.parent.name: tomllib.loads(path.read_text())["project"]
    for path in sorted(ROOT.glob("packages/*/pyproject.toml"))
}
each_package = pytest.mark.parametrize("package", PROJECTS)
installed_modules = cache(packages_distributions)


def requirements(package):
    project = PROJECTS[package]
    groups = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
    parsed = [Requirement(line) for group in groups for line in group]
    return {canonicalize_name(requirement.name): requirement.specifier for requirement in parsed}


def imports(package):
    for path in ROOT.glob(f"packages/{package}/src/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


@each_package
def test_versions_and_pins_of_core_agree(package):
    version = PROJECTS["core"]["version"]
    assert PROJECTS[package]["version"] == version
    if package != "core":
        assert requirements(package)["toolrank-core"] == f"=={version}"


def test_a_library_has_one_lower_bound_since_only_one_is_tested():
    bounds = {}
    for package in PROJECTS:
        for name, specifiers in requirements(package).items():
            [bound] = [one.version for one in specifiers if one.operator in (">=", "==")]
            assert bounds.setdefault(name, bound) == bound, name


@each_package
def test_every_imported_library_is_declared(package):
    modules = {name.partition(".")[0] for name in imports(package)} - sys.stdlib_module_names
    for module in modules - {"toolrank", f"toolrank_{package}".replace("-", "_")}:
        providers = {canonicalize_name(name) for name in installed_modules().get(module, [module])}
        assert providers & requirements(package).keys(), module


@each_package
def test_the_licence_is_the_repositorys(package):
    assert (ROOT / "packages" / package / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_the_release_workflow_publishes_every_package():
    workflow = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())
    assert sorted(workflow["jobs"]["publish"]["strategy"]["matrix"]["package"]) == list(PROJECTS)
