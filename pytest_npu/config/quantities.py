"""Numbers with units, as people type them. Each parser raises ValueError."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal

from pytest_npu.core.units import GIB, KIB, MIB

_NUMBER = r"[-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([^\d.,]*)")
_LONGEST = 64

_BYTES = {"b": 1} | {
    prefix + suffix: (1000 if suffix == "b" else KIB) ** power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix in ("b", "ib", "i", "")
}
_SECONDS: dict[str, float] = {
    name: seconds
    for names, seconds in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}


def _quantity(text: str, units: Mapping[str, float], example: str) -> float:
    typed = text.strip().casefold().replace("\N{MINUS SIGN}", "-")
    match = _QUANTITY.fullmatch(typed) if len(typed) <= _LONGEST else None
    if match and match[2] in units:
        # In decimal, so that 7% is the same number as 0.07.
        value = float(Decimal(match[1]) * Decimal(str(units[match[2]])))
        if math.isfinite(value):
            return value
    raise ValueError(f"expected {example}, not {text[:_LONGEST]!r}")


def number(text: str) -> float:
    return _quantity(text, {"": 1}, "a finite number, such as 12.5")


def integer(text: str) -> int:
    value = _quantity(text, {"": 1}, "a whole number")
    if not value.is_integer() or abs(value) > 2**53:
        raise ValueError(f"expected a whole number, not {text!r}")
    return int(value)


def size(text: str) -> int:
    """In bytes."""
    value = _quantity(text, {"": 1} | _BYTES, "a size, such as 2GB or 512 MiB")
    if 0 < value < MIB and text.strip()[-1].isdigit():
        raise ValueError(f"{text!r} needs a unit, such as {text}GB or {text}MiB")
    return round(value)


def mebibytes(text: str) -> float:
    units = {"": 1} | {unit: count / MIB for unit, count in _BYTES.items()}
    return _quantity(text, units, "MiB or a size, such as 2500 or 2 GiB")


def ram_gigabytes(text: str) -> float:
    """Memory is sold in powers of two, so here GB and GiB are the same."""
    units = {"": 1, "g": 1, "gb": 1, "gib": 1, "mb": MIB / GIB, "mib": MIB / GIB}
    return _quantity(text, units, "gigabytes, such as 12")


def duration(text: str) -> float:
    """In seconds."""
    example = "a duration, such as 90s, 5m or 1h30m"
    parts = re.split(r"(?<=[a-z])(?<!\de)\s*(?=\d)", text.strip().casefold(), maxsplit=3)
    units = {"": 1} | _SECONDS if len(parts) == 1 else _SECONDS
    try:
        return sum(_quantity(part, units, example) for part in parts)
    except ValueError:
        raise ValueError(f"expected {example}, not {text[:_LONGEST]!r}") from None


def milliseconds(text: str) -> float:
    units = {"": 1} | {unit: seconds * 1000 for unit, seconds in _SECONDS.items()}
    return _quantity(text, units, "milliseconds or a duration, such as 800 or 1.5s")


def celsius(text: str) -> float:
    return _quantity(text, {"": 1, "c": 1, "°c": 1, "℃": 1}, "degrees Celsius, such as 40")


def per_cent(text: str) -> float:
    return _quantity(text, {"": 1, "%": 1}, "per cent, such as 30")


def rate(text: str) -> float:
    return _quantity(text, {"": 1, "tok/s": 1, "t/s": 1}, "tokens a second, such as 18.5")


def share(text: str) -> float:
    """A part of a whole, as a fraction."""
    value = _quantity(text, {"": 1, "%": 0.01}, "a share, such as 90% or 0.9")
    if not 0 <= value <= 1:
        raise ValueError(f"expected a share from 0% to 100% (or 0 to 1), not {text!r}")
    return value


def change(text: str) -> float:
    """A relative change, as a fraction."""
    value = _quantity(text, {"": 1, "%": 0.01}, "a change, such as 5% or 0.05")
    if abs(value) >= 1 and "%" not in text:
        raise ValueError(f"{text!r} could be {value:g}% or {value * 100:g}%; write the % sign")
    return value
