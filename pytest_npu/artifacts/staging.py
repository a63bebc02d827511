"""Puts a bundle on a device by content, so that only what it lacks is sent."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from pytest_npu.artifacts.bundle import Bundle
from pytest_npu.artifacts.device_files import DeviceFiles
from pytest_npu.artifacts.hashing import HashCache, HostFile
from pytest_npu.artifacts.store import Store
from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import FarmFault
from pytest_npu.core.model import OnDevice
from pytest_npu.core.notifier import Notifier
from pytest_npu.devices.device import Device
from pytest_npu.devices.lease import Lease
from pytest_npu.devices.systems.base import RemoteFile
from pytest_npu.devices.transports.base import Upload

_MARK_USED_EVERY = 60.0


@dataclass(frozen=True)
class Staged:
    programs: Mapping[str, PurePath]  # by name
    library_path: tuple[PurePath, ...]  # the folder with the skels is first
    links: Mapping[str, PurePath]  # the model's files, by their names in a working folder
    runner_files: dict[str, str]  # their digests
    model_files: dict[str, str]
    pushed_bytes: int


class _Cargo:
    """The files of a bundle that come from the host, and their places in one store."""

    def __init__(self, bundle: Bundle, store: Store, hashes: HashCache) -> None:
        self._store = store
        self.programs = {name: hashes.look_at(path) for name, path in bundle.programs.items()}
        listing = sorted((name, file.digest()) for name, file in self.programs.items())
        # Short, since Windows limits the length of a path.
        self.folder = store.programs / hashlib.sha256(ascii(listing).encode()).hexdigest()[:24]
        on_host = bundle.model and not isinstance(bundle.model.path, OnDevice)
        files = bundle.layout.files if bundle.layout and on_host else {}
        by_path = {path: hashes.look_at(Path(path)) for path in set(files.values())}
        self.data = {name: by_path[path] for name, path in files.items()}

    def place_of(self, file: HostFile) -> PurePath:
        return self._store.data / file.digest()

    def places(self) -> dict[PurePath, HostFile]:
        """Leaves out the data whose digest is not known yet."""
        programs = {self.folder / name: file for name, file in self.programs.items()}
        return programs | {self.place_of(f): f for f in self.data.values() if f.known_digest}

    def unhashed(self) -> list[HostFile]:
        return [file for file in dict.fromkeys(self.data.values()) if not file.known_digest]

    def hash_lookalikes(self, contents: Mapping[PurePath, RemoteFile]) -> None:
        """A file is hashed while it is sent, unless one of its size is there and may be it."""
        sizes = {file.size for path, file in contents.items() if path.parent == self._store.data}
        for file in self.unhashed():
            if file.size in sizes:
                file.digest()

    def entries(self) -> set[PurePath]:
        data = {self.place_of(file) for file in self.data.values() if file.known_digest}
        return data | ({self.folder} if self.programs else set())

    def absent_from(self, contents: Mapping[PurePath, RemoteFile]) -> dict[PurePath, HostFile]:
        return {
            place: file
            for place, file in self.places().items()
            if place not in contents or contents[place].size != file.size
        }


class Stager:
    def __init__(self, hashes: HashCache, notifier: Notifier, *, verify: bool = False) -> None:
        self._hashes = hashes
        self._notifier = notifier
        self._verify = verify
        self._verified: set[tuple[str, PurePath]] = set()
        self._last_marked: dict[str, tuple[set[PurePath], float]] = {}

    def holds(self, device: Device, bundle: Bundle) -> bool:
        """Whether staging would push nothing. Needs no lease, so it is only a hint."""
        store = Store(device)
        cargo = _Cargo(bundle, store, self._hashes)
        if cargo.unhashed():
            cargo.hash_lookalikes(store.contents())
        return not cargo.unhashed() and not self._lacking(device, cargo)

    def stage(self, lease: Lease, bundle: Bundle, in_use: set[PurePath]) -> Staged:
        """`in_use` holds the store's entries that this lease needs, and gains the bundle's."""
        device, store = lease.device, Store(lease.device)
        cargo = _Cargo(bundle, store, self._hashes)
        try:
            pushed = 0
            if cargo.unhashed() or self._lacking(device, cargo):
                pushed += self._push(lease, bundle, cargo, in_use)
            if self._verify and self._drop_damaged(device, cargo):
                pushed += self._push(lease, bundle, cargo, in_use)
                if damaged := self._drop_damaged(device, cargo):
                    message = f"{damaged[0]} is damaged again just after a push to {device.name}"
                    raise FarmFault(Cause.DEVICE_NOT_READY, message, fix="Check its storage.")
        finally:
            self._hashes.save()
        in_use |= cargo.entries()
        self._mark_used(device, store, cargo.entries())
        return _staged(device, bundle, cargo, pushed)

    def _lacking(self, device: Device, cargo: _Cargo) -> bool:
        entries = sorted(cargo.entries())
        return bool(entries and cargo.absent_from(device.system.list_files(entries)))

    def _push(self, lease: Lease, bundle: Bundle, cargo: _Cargo, in_use: set[PurePath]) -> int:
        device, store = lease.device, Store(lease.device)
        contents = store.contents()
        cargo.hash_lookalikes(contents)
        known = cargo.absent_from(contents)
        due: list[tuple[HostFile, PurePath | None]] = [(f, place) for place, f in known.items()]
        due += [(file, None) for file in cargo.unhashed()]
        if not due:
            return 0
        total = sum(file.size for file, _ in due)
        store.make_room(total, contents, in_use | cargo.entries())
        drafts = [store.tmp / secrets.token_hex(8) for _ in due]
        name = bundle.model.name if bundle.model else bundle.runner.name
        with self._notifier.transfer(f"pushing {name} to {device.name}", total) as advance:
            device.system.upload(
                Upload(
                    draft,
                    _counted(file, advance, lease),
                    file.size,
                    0o755 if place and place.parent == cargo.folder else 0o444,
                )
                for draft, (file, place) in zip(drafts, due, strict=True)
            )
        lease.check()
        places = [place or cargo.place_of(file) for file, place in due]
        device.system.rename(dict(zip(drafts, places, strict=True)))
        return total

    def _drop_damaged(self, device: Device, cargo: _Cargo) -> list[PurePath]:
        places = {p: f for p, f in cargo.places().items() if (device.name, p) not in self._verified}
        digests = device.system.sha256(list(places)) if places else {}
        damaged = [place for place, file in places.items() if digests.get(place) != file.digest()]
        self._verified |= {(device.name, place) for place in places if place not in damaged}
        if damaged:
            device.system.remove(damaged)
        return damaged

    def _mark_used(self, device: Device, store: Store, entries: set[PurePath]) -> None:
        marked, when = self._last_marked.get(device.name, (set(), 0.0))
        if entries and (entries != marked or time.monotonic() - when > _MARK_USED_EVERY):
            store.mark_used(entries)
            self._last_marked[device.name] = entries, time.monotonic()


def _counted(file: HostFile, advance: Callable[[int], None], lease: Lease) -> Iterator[bytes]:
    for chunk in file.chunks():
        lease.check()
        advance(len(chunk))
        yield chunk


def _staged(device: Device, bundle: Bundle, cargo: _Cargo, pushed: int) -> Staged:
    there = DeviceFiles(device)
    programs = {name: cargo.folder / name for name in cargo.programs}
    runner_files = {name: file.digest() for name, file in cargo.programs.items()}
    folders = [cargo.folder] if programs else []
    if isinstance(bundle.runner.folders, OnDevice):
        root = bundle.runner.folders.path
        # Its folder may be one that holds ours, with programs from earlier runs.
        own = [path for path in there.files_below(root) if not Store.holds(path)]
        if not own:
            raise there.missing(root)
        nearest_last = sorted(own, key=lambda path: -len(path.parts))
        programs = {path.name: path for path in nearest_last} | programs
        runner_files |= {path.name: there.describe(path) for path in nearest_last}
        libraries = (path for path in own if {".so", ".dll"} & set(path.suffixes))
        folders += dict.fromkeys([*(path.parent for path in libraries), root])
    links = {name: cargo.place_of(file) for name, file in cargo.data.items()}
    model_files = {name: file.digest() for name, file in cargo.data.items()}
    if bundle.model and isinstance(bundle.model.path, OnDevice) and bundle.layout:
        links = dict(bundle.layout.files)
        there.files_below(bundle.model.path.path)
        model_files = {name: there.describe(path) for name, path in links.items()}
    return Staged(programs, tuple(folders), links, runner_files, model_files, pushed)
