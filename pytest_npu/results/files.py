"""Whether two results came from the same files."""

import hashlib
import json
import re
from collections.abc import Mapping

Files = Mapping[str, str]  # as CaseResult.runner_files and .model_files


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def on_any_device(files: Files) -> dict[str, str]:
    """A device's own files are not hashed, and each device's copy has its own time."""
    return {name: re.sub(r", modified .*", "", mark) for name, mark in files.items()}


def differing(old: Files, new: Files) -> list[str]:
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
