"""Reads users' files, within a limit."""

from pathlib import Path

from pytest_npu.core.errors import ConfigError
from pytest_npu.core.units import format_size


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}", str(path)) from None
    if len(data) > limit:
        raise ConfigError(f"is larger than the limit of {format_size(limit)}", str(path))
    return data


def read_text(path: Path, limit: int) -> str:
    """With no BOM, and with \\n line ends."""
    data = read_bytes(path, limit)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError("is not UTF-8 text; save it as UTF-8", f"{path}:{line}") from None
    if "\0" in text:
        raise ConfigError("holds NUL bytes, as UTF-16 does; save it as UTF-8", str(path))
    if not text.strip():
        raise ConfigError("is empty", str(path))
    return text.replace("\r\n", "\n").replace("\r", "\n")
