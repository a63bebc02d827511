"""Gives a lost device a bounded time to come back."""

import subprocess
import threading
import time
from pathlib import Path

from pytest_npu.core.errors import FarmFault
from pytest_npu.core.notifier import Notifier
from pytest_npu.devices.lease import Lease

_POLL = 0.5
_RECOVER_AFTER = 5.0  # a cable that blinked needs no power cycle
_RECOVER_TIMEOUT = 300.0


class Absence:
    """Watches for the device in the background, while its work goes to others."""

    def __init__(
        self, lease: Lease, fault: FarmFault, patience: float, cwd: Path | None, notifier: Notifier
    ) -> None:
        self.fault = fault
        self.returned = False
        self._lease = lease
        self._patience = patience
        self._cwd = cwd
        self._notifier = notifier
        self._deadline = time.monotonic() + patience
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @property
    def given_up(self) -> bool:
        return not self.returned and time.monotonic() > self._deadline

    def wait(self, seconds: float) -> None:
        if not self.given_up:
            self._thread.join(seconds)

    def _watch(self) -> None:
        device = self._lease.device
        recover_at = time.monotonic() + min(_RECOVER_AFTER, self._patience / 2)
        recover = device.spec.recover
        if recover:
            self._deadline += _RECOVER_TIMEOUT  # until the command has had its turn
        while not self.given_up:
            try:
                device.reconnect()
                self._lease.clean_up()
                self.returned = True
                return
            except FarmFault:
                time.sleep(_POLL)
            if recover and time.monotonic() >= recover_at:
                self._recover(recover)
                self._deadline = time.monotonic() + self._patience
                recover = ()

    def _recover(self, argv: tuple[str, ...]) -> None:
        name = self._lease.device.name
        self._notifier.say(f"running the `recover:` command of {name}")
        try:
            subprocess.run(
                argv,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_RECOVER_TIMEOUT,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            self._notifier.say(f"the `recover:` command of {name} failed: {error}")
