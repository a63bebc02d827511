"""The SoC table, and lookup by any name that people use."""

import csv
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from pytest_npu.core.errors import ConfigError, did_you_mean


@dataclass(frozen=True)
class Soc:
    part: str  # SM8650
    id: str  # 8gen3: fixed, since test ids and stored figures use it
    name: str
    arch: int  # 75 for Hexagon v75
    soc_model: int  # QNN's number, which is not the Linux soc_id
    vtcm_mb: int | None
    fp16: bool | None
    kind: str
    aliases: tuple[str, ...]
    other_parts: tuple[str, ...]
    linux_soc_ids: tuple[int, ...]
    platforms: tuple[str, ...]
    codename: str
    notes: str

    def __str__(self) -> str:
        return f"{self.name} ({self.part})" if self.part not in self.name else self.name


def _split(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, cell.split(";")))


@cache
def all_socs() -> tuple[Soc, ...]:
    table = files(__package__).joinpath("socs.csv").read_text(encoding="utf-8")
    return tuple(
        Soc(
            part=row["model"],
            id=row["id"],
            name=row["marketing_name"] or row["model"],
            arch=int(row["hexagon_arch"].removeprefix("v")),
            soc_model=int(row["qnn_soc_model"]),
            vtcm_mb=int(row["vtcm_mb"]) if row["vtcm_mb"] else None,
            fp16={"yes": True, "no": False}.get(row["fp16"]),
            kind=row["kind"],
            aliases=_split(row["aliases"]),
            other_parts=_split(row["other_part_numbers"]),
            linux_soc_ids=tuple(map(int, _split(row["linux_soc_ids"]))),
            platforms=_split(row["board_platform"]) + _split(row["board_platform_unverified"]),
            codename=row["vendor_codename"],
            notes=row["notes"],
        )
        for row in csv.DictReader(table.splitlines())
    )


def _fold(name: str) -> str:
    name = re.sub(r"\((r|tm)\)|[®™]|-a[a-f]\s*$", "", name.casefold()).replace("+", "plus")
    name = re.sub(r"[\s_-]", "", name)
    return re.sub(r"qualcomm|snapdragon|dragonwing|mobileplatform|forgalaxy|^sd", "", name)


@cache
def _by_name() -> dict[str, Soc]:
    return {
        _fold(name): soc
        for soc in all_socs()
        for name in (soc.part, soc.id, soc.name, *soc.aliases, *soc.other_parts)
    }


def lookup_soc(name: str) -> Soc | None:
    return _by_name().get(_fold(name))


def find_soc(name: str) -> Soc:
    if soc := lookup_soc(name):
        return soc
    names = [spelling for soc in all_socs() for spelling in (soc.id, soc.part)]
    hint = did_you_mean(_fold(name), [*names, "host"]) or "."
    raise ConfigError(f"unknown SoC {name!r}{hint} `pytest-npu socs` lists them all")


def parse_arch(name: str) -> int | None:
    """75 for `v75`; None for what is not the name of a Hexagon arch."""
    match = re.fullmatch(r"v(\d{2})", name.strip(), re.IGNORECASE)
    return int(match[1]) if match else None
