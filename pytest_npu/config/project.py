"""Where a project's files are."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_DEVICES = "devices.yaml"
_MANIFEST = "artifacts/manifest.yaml"


@dataclass(frozen=True)
class Project:
    root: Path
    devices: Path | None  # None if none was named and the default does not exist
    manifest: Path
    results: Path
    baseline: Path | None
    control: Path | None
    rules: Path | None

    @classmethod
    def locate(cls, start: Path, given: Mapping[str, Path]) -> Self:
        """`given` holds the path options from the command line, by their short names."""
        marks = (_DEVICES, _MANIFEST, "pytest.ini")
        folders = (start, *start.parents)
        root = next((f for f in folders if any((f / mark).exists() for mark in marks)), start)
        paths = {name: path.expanduser().absolute() for name, path in given.items()}
        devices = root / _DEVICES
        return cls(
            root=root,
            devices=paths.get("devices", devices if devices.exists() else None),
            manifest=paths.get("manifest", root / _MANIFEST),
            results=paths.get("results", root / "npu-results"),
            baseline=paths.get("baseline"),
            control=paths.get("control"),
            rules=paths.get("rules"),
        )
