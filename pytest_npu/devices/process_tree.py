"""A process on this machine with all that it starts: their memory, and their end."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from pytest_npu.core.units import KIB

_RESCAN_EVERY = 0.1  # looking for children reads the whole process table
_MARK = "PYTEST_NPU_TREE"


def end_marked(mark: str) -> None:
    """End every process that inherited `mark`, also one that has left its parent and group."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == mark:
                process.kill()


class ProcessTree:
    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: IO[bytes],
        stderr: IO[bytes],
        mark: str,
    ) -> None:
        self._mark = mark
        self._started = time.monotonic()
        self._root = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, _MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        self._members: set[psutil.Process] = {psutil.Process(self._root.pid)}
        self._scanned = self._started
        self.pid = self._root.pid
        self.peak_bytes = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def measure(self) -> int:
        """The resident memory of the whole tree now."""
        if time.monotonic() - self._scanned >= _RESCAN_EVERY:
            self._rescan()
        total = 0
        for member in self._members:
            with suppress(psutil.Error):
                memory = member.memory_info()
                total += memory.rss
                self.peak_bytes = max(self.peak_bytes, getattr(memory, "peak_wset", 0))
        self.peak_bytes = max(self.peak_bytes, total)
        return total

    def exit_code(self) -> int | None:
        """128 + N for signal N, as a shell gives it; None while the top process runs."""
        if sys.platform != "win32" and self._root.returncode is None:
            import resource

            ended, status, usage = os.wait4(self.pid, os.WNOHANG)
            if not ended:
                return None
            self._root.returncode = os.waitstatus_to_exitcode(status)
            # The kernel's peak misses nothing between samples, but a child starts with our own.
            if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
                unit = 1 if sys.platform == "darwin" else KIB
                self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss * unit)
        code = self._root.poll()
        return 128 - code if code is not None and code < 0 else code

    def end(self) -> None:
        self._rescan()
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        for member in self._members:
            with suppress(psutil.Error):
                member.kill()
        end_marked(self._mark)
        self._root.wait()

    def _rescan(self) -> None:
        self._scanned = time.monotonic()
        self._members = {member for member in self._members if member.is_running()}
        # A process whose parent has gone is no longer below the root, but is still ours.
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                in_session = sys.platform != "win32" and os.getsid(process.pid) == self.pid
                if in_session or process.parent() in self._members:
                    self._members.add(process)
