"""Where a project's files are."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_npu.config.nodes import Place, Text
from pytest_npu.config.paths import host_path
from pytest_npu.config.pytest_config import PytestConfig, find_pytest_config

DEVICES = "devices.yaml"
MANIFEST = "artifacts/manifest.yaml"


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
        """`given` holds the path options from the command line, by their short names.

        A file that is named need not exist until it is read.
        """
        start = start.absolute()
        config = find_pytest_config(start)
        root = next((f for f in (start, *start.parents) if _is_root(f, config)), start)

        def named(name: str) -> Path | None:
            if typed := given.get(name) or os.environ.get(f"NPU_{name.upper()}", "").strip():
                return Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111 (it never raises)
            return _from_config(config, f"npu_{name}") if config else None

        return cls(
            root=root,
            devices=named("devices") or _existing(root / DEVICES),
            manifest=named("manifest") or _existing(root / MANIFEST) or root / MANIFEST,
            results=named("results") or root / "npu-results",
            baseline=named("baseline"),
            control=named("control"),
            rules=named("rules"),
        )


def _existing(default: Path) -> Path | None:
    # To pass over a devices.yml would be to use phones that it keeps out.
    return next((path for path in (default, default.with_suffix(".yml")) if path.exists()), None)


def _is_root(folder: Path, config: PytestConfig | None) -> bool:
    holds_config = config is not None and config.file.parent == folder
    return holds_config or any(_existing(folder / name) for name in (DEVICES, MANIFEST))


def _from_config(config: PytestConfig, key: str) -> Path | None:
    place, typed = Place(str(config.file), config.file.parent), config.keys.get(key, "")
    if not isinstance(typed, str):
        raise place.error(f"{key} takes one path, in quotes")
    return host_path(Text.at(place, typed)) if typed else None
