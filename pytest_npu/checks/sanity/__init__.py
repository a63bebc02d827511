"""Tells a model's reply from garbage."""

import re
from collections.abc import Collection
from dataclasses import dataclass

__all__ = ["KINDS", "Verdict", "check_text", "split_reasoning"]

KINDS = ("empty", "loop", "salad", "broken-bytes", "special-tokens", "echo")


@dataclass(frozen=True)
class Verdict:
    ok: bool
    reason: str
    kind: str


def split_reasoning(text: str) -> tuple[str, str]:
    """The `<think>` block that a reply opens with, and the answer after it."""
    found = re.match(r"\s*<think>(.*?)(?:</think>|\Z)", text, re.DOTALL)
    return (found[1].strip(), text[found.end() :].strip()) if found else ("", text)


def check_text(text: str, prompt: str | None = None, *, allow: Collection[str] = ()) -> Verdict:
    found = {
        "empty": not text.strip(),
        "broken-bytes": "\ufffd" in text.rstrip().rstrip("\ufffd"),
        "special-tokens": len(re.findall(r"<\|\w+\|>", text)) > 1,
        "echo": prompt is not None and text.strip() == prompt.strip(),
        "loop": re.search(r"(.{1,40}?)\1{15}", text, re.DOTALL) is not None,
    }
    kinds = sorted((kind for kind in found if found[kind]), key=lambda kind: kind in allow)
    if not kinds:
        return Verdict(True, "", "ok")
    return Verdict(kinds[0] in allow, f"{kinds[0]}: {text[:80]!r}", kinds[0])
