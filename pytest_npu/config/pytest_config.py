"""Finds and reads pytest's own config file, for the commands that run without pytest."""

import configparser
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_npu.core.errors import ConfigError

# In pytest's order of preference, each with the section that holds its keys.
_SECTIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


class PytestConfig(NamedTuple):
    file: Path
    keys: Mapping[str, object]


def find_pytest_config(start: Path) -> PytestConfig | None:
    """The nearest one up. A file that other tools share counts only if it has a pytest section."""
    for file in (folder / name for folder in (start, *start.parents) for name in _SECTIONS):
        if file.is_file():
            keys = _section(file, _SECTIONS[file.name])
            if keys is not None or "pytest" in file.name:
                return PytestConfig(file, keys or {})
    return None


def _section(file: Path, name: str) -> Mapping[str, object] | None:
    try:
        text = file.read_text(encoding="utf-8-sig")
        if file.suffix == ".toml":
            table: Any = tomllib.loads(text)
            for step in name.split("."):
                table = table.get(step) if isinstance(table, dict) else None
            return table.get("ini_options", table) if isinstance(table, dict) else None
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text, file.name)
    except (OSError, ValueError, configparser.Error) as error:
        raise ConfigError(f"cannot be read: {error}", str(file)) from None
    return dict(parser[name]) if parser.has_section(name) else None
