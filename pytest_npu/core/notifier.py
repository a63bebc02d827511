"""Tells the user what we are waiting for, on a terminal or in a CI log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
    TransferSpeedColumn,
)

from pytest_npu.core.units import MIB, format_size

_LONG_TRANSFER = 64 * MIB
_REMIND_EVERY = 30.0


class Notifier:
    def __init__(self, stream: TextIO, *, bars: bool = True) -> None:
        """`bars` is off where several workers share one terminal."""
        self._console = Console(
            file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self._bars = bars and self._console.is_terminal
        self._reminded: dict[str, float] = {}

    def say(self, text: str) -> None:
        # pytest's own line of dots is usually unfinished.
        self._console.print(f"\nnpu: {text}")

    def remind(self, topic: str, text: str) -> None:
        """Say it, unless this topic came up a moment ago."""
        now = time.monotonic()
        if now >= self._reminded.get(topic, now - _REMIND_EVERY) + _REMIND_EVERY:
            self._reminded[topic] = now
            self.say(text)

    @contextmanager
    def transfer(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with the size of each piece sent."""
        if total < _LONG_TRANSFER:
            yield lambda size: None
        elif self._bars:
            self._console.line()
            with Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                DownloadColumn(binary_units=True),
                TransferSpeedColumn(),
                TimeRemainingColumn(),
                console=self._console,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            ) as bar:
                task = bar.add_task(label, total=total)
                yield lambda size: bar.advance(task, size)
        else:
            sent = 0

            def advance(size: int) -> None:
                nonlocal sent
                done = f"{sent / total:.0%} of " if sent else ""
                self.remind(label, f"{label}: {done}{format_size(total)}")
                sent += size

            yield advance
