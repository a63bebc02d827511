"""Which regressions the policy lets pass."""

from collections.abc import Iterator, Sequence
from datetime import date

from pytest_npu.core.case import CaseKey
from pytest_npu.core.policy import Waiver
from pytest_npu.results.record import Change
from pytest_npu.results.rules import worsening


class Waivers:
    def __init__(self, waivers: Sequence[Waiver], today: date) -> None:
        self._waivers = waivers
        self._today = today
        self._consulted: set[Waiver] = set()

    def weigh(self, key: CaseKey, change: Change) -> tuple[bool, str]:
        """Whether a regression is waived, and what to say of the waivers that name it."""
        named = [w for w in self._waivers if w.metric == change.figure and w.scope.covers(key)]
        for waiver in named:
            if not self._objection(waiver, change):
                self._consulted.add(waiver)
                terms = f"to {waiver.bound:+.1%} until {waiver.expires}"
                return True, f"waived {terms}: {waiver.reason} ({waiver.scope.where})"
        self._consulted.update(named)
        return False, "; ".join(
            f"the waiver at {waiver.scope.where} {self._objection(waiver, change)}"
            for waiver in named
        )

    def _objection(self, waiver: Waiver, change: Change) -> str | None:
        if waiver.expires < self._today:
            return f"expired on {waiver.expires}"
        if worsening(change.figure, change.change) > worsening(change.figure, waiver.bound):
            return f"is exceeded: it allows {waiver.bound:+.1%}"
        return None

    def unused(self) -> Iterator[str]:
        for waiver in self._waivers:
            if waiver not in self._consulted:
                lapsed = (
                    f", and expired on {waiver.expires}" if waiver.expires < self._today else ""
                )
                yield f"the waiver at {waiver.scope.where} ({waiver.reason}) is unused{lapsed}"
