"""The released code itself, out of git, for the tests here to run beside today's."""

import io
import shutil
import subprocess
import tarfile

import pytest

from released.trees import ROOT

# After a release, add its commit.
RELEASES = ["769b93c"]


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The folder that holds a release's source and docs."""
    commit = request.param
    found = shutil.which("git") and subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if not found or found.returncode:
        pytest.skip(f"git cannot read the release {commit} here. It takes a clone with its whole history")
    folder = tmp_path_factory.mktemp(commit)
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
