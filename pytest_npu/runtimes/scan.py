"""Reading what a process printed, whatever it printed."""

import json
import re
from collections.abc import Mapping
from typing import Any

NUMBER = r"(-?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf|nan))"
# What the QNN libraries print by themselves, at any time, through a runtime's logger.
QNN_LINE = r"QnnDsp <[EWIVD]> |^<[EWIVD]> | {0,8}\d{1,9}\.\dms \[ *[A-Z]+ *\] "


def decode(data: bytes) -> str:
    return data.decode("utf-8", errors="replace").replace("\r\n", "\n")


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def last_number(pattern: str, text: str) -> float | None:
    found = re.findall(pattern, text)
    return number(found[-1]) if found else None


def ratio(top: float | None, bottom: float | None, scale: float = 1.0) -> float | None:
    return scale * top / bottom if top is not None and bottom else None


def json_value(text: str) -> Any:
    """The JSON value that the text starts with, or None."""
    try:
        return json.JSONDecoder().raw_decode(text.lstrip("\ufeff \t\n"))[0]
    except (ValueError, RecursionError):
        return None


def objects(value: object) -> list[dict[str, Any]]:
    """The objects in what should be a JSON list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def last_stage(log: str, stages: Mapping[str, str]) -> str:
    """`stages` gives, in their order, a pattern that shows that each has begun."""
    return next((name for name in reversed(list(stages)) if re.search(stages[name], log)), "")


def join_logs(*parts: str) -> str:
    return "".join(part if part.endswith("\n") else f"{part}\n" for part in parts if part.strip())


def lift_lines(text: str, starts: str) -> tuple[str, str]:
    """Part a reply from the log lines that were printed in the midst of it."""
    line = re.compile(rf"(?m)(?:{starts}).*\n?")
    return line.sub("", text), join_logs(*(found[0] for found in line.finditer(text)))


def split_at(pattern: str, text: str) -> tuple[str, str, str]:
    """Like str.partition, at the first match."""
    found = re.search(pattern, text)
    return (text[: found.start()], found[0], text[found.end() :]) if found else (text, "", "")
