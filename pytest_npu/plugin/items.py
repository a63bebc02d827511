"""The pytest nodes of a suite file, and what each NPU test carries."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_npu.core.case import Case
from pytest_npu.core.errors import Fault, NpuError
from pytest_npu.session.declared import carry_out
from pytest_npu.session.trial import Trial

# None marks the stand-in for tests that have no target. It is an error, unless deselected.
CASE = pytest.StashKey[Case | None]()
TRIAL = pytest.StashKey[Trial]()
NO_TARGET = "no-target"


@contextmanager
def failing_plainly() -> Iterator[None]:
    """With no traceback, and past any `except Exception` in a user's test."""
    try:
        yield
    except NpuError as error:
        text = f"{error.cause}: {error}" if isinstance(error, Fault) else str(error)
        raise pytest.fail.Exception(text, pytrace=False) from None


class SuiteFile(pytest.File):
    def __init__(self, *, plan: Callable[[Path], Sequence[Case | None]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._plan = plan

    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = self._plan(self.path)
        except NpuError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            name = case.key.name if case else NO_TARGET
            # Left to itself, pytest 9.2 makes of a name with brackets an id that --lf cannot find.
            item = CaseItem.from_parent(self, name=name, nodeid=f"{self.nodeid}::{name}")
            item.stash[CASE] = case
            item.add_marker("npu")
            if case and case.skip is not None:
                item.add_marker(pytest.mark.skip(reason=case.skip))
            yield item


class CaseItem(pytest.Item):
    def runtest(self) -> None:
        with failing_plainly():
            carry_out(self.stash[TRIAL])

    def reportinfo(self) -> tuple[Path, int, str]:
        case = self.stash[CASE]
        return self.path, case.line - 1 if case else 0, self.name
