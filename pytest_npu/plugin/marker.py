"""The `npu` marker of a Python test."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_npu.core.case import DeviceNeeds
from pytest_npu.core.errors import ConfigError, did_you_mean
from pytest_npu.core.socs import parse_arch
from pytest_npu.core.target import Target, parse_os, parse_target
from pytest_npu.session.selection import split_commas

_KEYS = ("soc", "os", "models", "tags", "min_ram_gb")


@dataclass(frozen=True)
class Marker:
    socs: tuple[str, ...]
    systems: tuple[str, ...]
    models: tuple[str, ...]
    needs: DeviceNeeds

    @classmethod
    def read(cls, marks: Iterable[pytest.Mark]) -> "Marker":
        """`marks` come closest first, and the closest wins for each key."""
        given: dict[str, Any] = {}
        for mark in marks:
            if mark.args:
                raise ConfigError(f"the npu marker takes only keywords: {', '.join(_KEYS)}")
            given = {**mark.kwargs, **given}
        for key in given.keys() - _KEYS:
            raise ConfigError(f"the npu marker has no {key!r}{did_you_mean(key, _KEYS)}")
        ram = given.get("min_ram_gb")
        if not isinstance(ram, int | float | None):
            raise ConfigError(f"the npu marker's min_ram_gb must be a number, not {ram!r}")
        socs, systems, models, tags = (_names(given.get(key)) for key in _KEYS[:4])
        for name in socs:
            if not parse_arch(name):
                parse_target(name)
        return cls(socs, tuple(map(parse_os, systems)), models, DeviceNeeds(frozenset(tags), ram))

    def admits(self, target: Target) -> bool:
        on_soc = not self.socs or any(_names_target(name, target) for name in self.socs)
        return on_soc and (not self.systems or target.os in self.systems)


def _names(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return split_commas([str(one) for one in value])
    return () if value is None else split_commas([str(value)])


def _names_target(name: str, target: Target) -> bool:
    if arch := parse_arch(name):
        return target.soc is not None and target.soc.arch == arch
    named = parse_target(name)
    return named == target if "@" in name else named.soc == target.soc
