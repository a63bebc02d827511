"""One thing that preflight has to say."""

from dataclasses import dataclass
from typing import Literal

from pytest_npu.core.causes import Cause


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning", "unknown"]
    cause: Cause
    file: str
    message: str  # names both sides of the mismatch
    fix: str
    waived: str | None = None  # the model's reason; a waived error is recorded as a warning
