"""Stands in for `slicer.packaging`. It installs nothing: a missing package counts as declined."""

from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def load_requirements(path):
    lines = (line.strip() for line in Path(path).read_text().splitlines())
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def pip_check(req):
    try:
        return all(metadata.version(one.name) in one.specifier for one in req)
    except metadata.PackageNotFoundError:
        return False


def pip_ensure(requirements, requester=None):
    if not pip_check(requirements):
        raise RuntimeError("User declined package installation")
