"""Prints a version's commands, extras and entry points, and the variables that it reads while it works."""

import json
import os
import re
import socket
import sys
import tomllib
from contextlib import suppress
from importlib import import_module
from importlib.metadata import EntryPoint
from pathlib import Path
from unittest.mock import patch

import typer.main

import toolrank
from released.trees import ROOT, Surface
from scripted_model import ScriptedModel
from toolrank._cli import build_app, main

OURS = "TOOLRANK_|OPENAI_API_KEY|OPENAI_BASE_URL"


def add_projects(surface, tree):
    """Returns the commands that the packages add."""
    commands = []
    for path in tree.glob("packages/*/pyproject.toml"):
        project = tomllib.loads(path.read_text())["project"]
        name, groups = project["name"], project.get("entry-points", {})
        surface.add("The workspace", name)
        surface.add(name, *(f"the extra {extra}" for extra in project.get("optional-dependencies", ())))
        for group, points in (groups | {"scripts": project.get("scripts", {})}).items():
            surface.add(name, *(f"{point} in {group}" for point in points))
        commands += [EntryPoint(*point, "") for point in groups.get("toolrank.commands", {}).items()]
    return commands


def add_command(surface, path, command):
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        names = [f"argument {arguments.index(one)}"] if one in arguments else [*one.opts, *one.secondary_opts]
        surface.add(path, *names)
        surface.add(path, names[0], needed=one.required)
        traits = [f"the choice {choice}" for choice in one.type_descriptor.choices or ()]
        traits += ["its use alone" if getattr(one, "is_flag", False) else "its value"]
        traits += ["its repetition"] if one.multiple or one.nargs == -1 else []
        traits += [f"the variable {one.envvar}"] if one.envvar else []
        for name in names:
            surface.add(f"{path} {name}", *traits)
    surface.add(path, *getattr(command, "commands", ()))
    for name, subcommand in getattr(command, "commands", {}).items():
        add_command(surface, f"{path} {name}", subcommand)


def add_variables(surface, model, taken_port):
    """Those that each use looks up, with `os.environ.get` or `os.getenv`."""

    def command(*arguments):
        return lambda: main([str(argument) for argument in arguments])

    tools = ("--from", ROOT / "examples" / "catalogue" / "files.json")
    # The scripted model has no embeddings and the port is taken, so those two start up and then stop.
    uses = {
        "A search": command("search", "delete a file", *tools),
        "A remote encoder": command("search", "delete", *tools, "--encoder", f"none@{model.openai_url}"),
        "The server": command("serve", *tools, "--mode", "keyword", "--port", taken_port),
        "Generating": command("data", "generate", *tools, "--model", "gpt-4.1", "--per-tool", 1),
        "The probe": command("probe", "--models", "gpt-4.1", "--skip-streaming"),
        "RemoteRetriever": lambda: toolrank.RemoteRetriever(model.url),
        "The LiteLLM callback": lambda: import_module("toolrank_litellm"),
    }
    os.environ.update(model.environment)
    for use, start in uses.items():
        with patch.object(os.environ, "get", wraps=os.environ.get) as get, suppress(SystemExit):
            start()
        read = (call.args[0] for call in get.call_args_list)
        surface.add(use, *(f"the variable {name}" for name in read if re.match(OURS, str(name))))


if __name__ == "__main__":
    found = Surface()
    # The installed entry points are today's.
    with patch("importlib.metadata.entry_points", return_value=add_projects(found, Path(sys.argv[1]))):
        add_command(found, "toolrank", typer.main.get_command(build_app()))
    with ScriptedModel() as scripted, socket.create_server(("127.0.0.1", 0)) as taken:
        add_variables(found, scripted, taken.getsockname()[1])
    print(json.dumps(vars(found), default=list))
