"""Our folder on a device, and keeping it within its size.

programs/HASH/NAME   one set of programs, libraries and skels
store/HASH           one file of model data
used/HASH            empty; its time is when either of those was last used
tmp/, work/          uploads under way, and the working folders of runs
"""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise
from pathlib import PurePath

from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import FarmFault
from pytest_npu.core.units import GIB, MIB, format_size
from pytest_npu.devices.device import Device
from pytest_npu.devices.systems.base import RemoteFile
from pytest_npu.devices.transports.base import Upload

_OURS = "pytest-npu"
DEFAULT_STORE_MAX = 32 * GIB
_HEADROOM = MIB // 16  # for the lease and a run's own small files


class Store:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._system = device.system
        # A `workdir` may be a folder with a tmp/ or a work/ of the user's own.
        workdir = self._system.workdir
        root = workdir if workdir.name == _OURS else workdir / _OURS
        self.programs = root / "programs"
        self.data = root / "store"
        self.tmp = root / "tmp"
        self.work = root / "work"
        self._used = root / "used"

    def contents(self) -> dict[PurePath, RemoteFile]:
        return self._system.list_files([self.programs, self.data, self._used])

    @staticmethod
    def holds(path: PurePath) -> bool:
        """Whether we staged it, under whichever `workdir`."""
        return any(pair in {(_OURS, "programs"), (_OURS, "store")} for pair in pairwise(path.parts))

    def mark_used(self, entries: Collection[PurePath]) -> None:
        self._system.upload(Upload(self._used / entry.name, (), 0) for entry in entries)

    def make_room(
        self, needed: int, contents: Mapping[PurePath, RemoteFile], in_use: Collection[PurePath]
    ) -> None:
        """Drop the least recently used entries until `needed` bytes fit, or raise."""
        sizes: Counter[PurePath] = Counter()
        for path, file in contents.items():
            if path.parent != self._used:
                sizes[path if path.parent == self.data else path.parent] += file.size

        def last_used(entry: PurePath) -> float:
            mark = contents.get(self._used / entry.name)
            return mark.modified if mark else 0.0

        self._system.remove([self.tmp])  # we hold the lease, so these uploads were cut off
        free = self._system.free_bytes()
        idle = sorted((entry for entry in sizes if entry not in in_use), key=last_used)
        lacking = needed + _HEADROOM - free
        if lacking > sum(sizes[entry] for entry in idle):
            raise FarmFault(
                Cause.DISK_FULL,
                f"{self._device.name} needs {format_size(needed)} more in"
                f" {self._system.workdir}, and has {format_size(free)} free",
                fix="Free space on the device, or point `workdir` at a larger volume.",
            )
        cap = self._device.spec.store_max or DEFAULT_STORE_MAX
        excess = max(lacking, sizes.total() + needed - cap)
        dropped: list[PurePath] = []
        for entry in idle:
            if excess > 0:
                dropped += [entry, self._used / entry.name]
                excess -= sizes[entry]
        if dropped:
            self._system.remove(dropped)

    def clear(self) -> int:
        """Remove all that we put there, and nothing else in `workdir`. Returns the bytes freed."""
        ours = [self.programs, self.data, self.tmp]
        freed = sum(file.size for file in self._system.list_files(ours).values())
        self._system.remove([*ours, self.work, self._used])
        return freed
