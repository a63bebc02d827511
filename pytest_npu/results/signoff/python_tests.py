"""Learns the cases of Python tests, which only pytest can tell, by having it collect them.

The hooks at the end run in that pytest, which loads this module as a plugin.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from pytest_npu.core.case import Case, CaseKey
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.target import Target

_LISTING = "PYTEST_NPU_LISTING"
# All is well, a target has no test, or there is none at all: the sign-off tells those gaps itself.
_COLLECTED = (0, 1, 5)
_LINES_SHOWN = 25

_items: list[Any] = []
_gaps: list[str] = []


def collect(
    paths: Sequence[Path], targets: Sequence[Target], manifest: Path, root: Path
) -> tuple[list[Case], list[str]]:
    """Every case, selected or not, and a gap for each module whose tests could not be seen."""
    options = [f"--npu-soc={target.id}" for target in targets]
    options += [f"--npu-manifest={manifest}", "--npu-model=*", "--collect-only", "-qq"]
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "listing.json")
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-p", __name__, *options, *map(str, paths)],
            cwd=root,
            env={**os.environ, _LISTING: str(listing), "PYTEST_ADDOPTS": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode not in _COLLECTED or not listing.exists():
            said = (done.stdout + done.stderr).splitlines()[-_LINES_SHOWN:]
            raise ConfigError("\n".join(["pytest could not collect the policy's tests:", *said]))
        listed, gaps = json.loads(listing.read_bytes())
    by_id = {target.id: target for target in targets}
    keys = (CaseKey(*key) for key in listed)
    return [Case(key, by_id[key.target], None) for key in keys if key.target in by_id], gaps


def pytest_itemcollected(item: Any) -> None:
    _items.append(item)


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        _gaps.append(f"{report.nodeid} {report.outcome} at collection, so its cases are unknown")


def pytest_collection_finish() -> None:
    # By type, since the stash's key belongs to the plugin, which is a layer above this one.
    kept = (value for item in _items for value in item.stash._storage.values())
    keys = [astuple(one.key) for one in kept if isinstance(one, Case) and one.request is None]
    Path(os.environ[_LISTING]).write_text(json.dumps([keys, _gaps]), encoding="ascii")
