"""The note beside a built model that says we built it, and from what."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from pytest_npu.artifacts.hashing import HashCache
from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import ProductFault

# What tells one SDK from another, without reading gigabytes.
_SDK_MARKS = ("sdk.yaml", "*Qnn*", "lib/*/*QnnHtp.*")


class Stamp(BaseModel):
    format: Literal[1] = 1
    recipe: str
    output: str


def stamp_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.npu-build.json")


def read_stamp(path: Path) -> Stamp | None:
    file = stamp_file(path)
    try:
        return Stamp.model_validate_json(file.read_bytes()) if file.exists() else None
    except ValidationError as error:
        raise ProductFault(
            Cause.BUILD_FAILED,
            f"{file} is damaged or from a newer pytest-npu, so {path.name} may be out of date",
            fix="Delete both to build again.",
        ) from error


def write_stamp(path: Path, stamp: Stamp) -> None:
    draft = stamp_file(path).with_suffix(".draft")
    draft.write_text(stamp.model_dump_json(), encoding="utf-8")
    draft.replace(stamp_file(path))


def content_digest(paths: Iterable[Path], hashes: HashCache) -> str:
    """Of files and folders, wherever they lie."""
    listing = [
        [
            (file.relative_to(path).as_posix(), hashes.look_at(file).digest())
            for file in sorted([path, *path.rglob("*")])
            if file.is_file() and "__pycache__" not in file.parts
        ]
        for path in paths
    ]
    hashes.save()
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def recipe_digest(
    command: object, inputs: Iterable[Path], sdk: Path | None, hashes: HashCache
) -> str:
    sdk_files = sorted(file for mark in _SDK_MARKS for file in sdk.glob(mark)) if sdk else []
    parts = command, content_digest(inputs, hashes), content_digest(sdk_files, hashes)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
