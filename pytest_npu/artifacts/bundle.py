"""Everything that one model needs on one target."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_npu.core.model import Model, Runner
from pytest_npu.core.target import Target
from pytest_npu.runtimes.base import Layout


@dataclass(frozen=True)
class Bundle:
    target: Target
    runner: Runner
    model: Model | None  # None for a `run:` case
    # Programs, libraries and skels to push into one folder, by name. For a runner that is
    # already on the device, only QNN libraries.
    programs: Mapping[str, Path]
    layout: Layout | None  # None without a model, or until a model on the device has been seen
    qnn_version: str | None = None  # of the libraries in `programs`
    missing: tuple[str, ...] = ()  # QNN files that the target needs and nothing supplies
