"""The methods of a .pte file, some of which only return a fact about the model."""

import struct
from collections.abc import Iterator
from pathlib import PurePath

from pytest_npu.core.units import MIB
from pytest_npu.runtimes.base import FileSource
from pytest_npu.runtimes.files import read_start

# The program comes first, and the gigabytes of compiled graphs after it.
_MAX_PROGRAM = 64 * MIB
_HEADER = struct.Struct("<4x4s4s4xQ")
_FORMATS = {2: "<q", 4: "<d"}  # by the kind of value: Int and Double
_PLANS, _NAME, _VALUES, _KIND, _VALUE = 1, 0, 2, 0, 1


def read_methods(source: FileSource, path: PurePath) -> dict[str, float | None]:
    """Each method's first value, if that is a number. Empty where the file does not tell."""
    try:
        kind, extended, size = _HEADER.unpack(read_start(source, path, _HEADER.size) or b"")
        size = min(size, _MAX_PROGRAM) if extended == b"eh00" else _MAX_PROGRAM
        return _Program(read_start(source, path, size) or b"").methods() if kind == b"ET12" else {}
    except struct.error:  # preflight says what is wrong with the file
        return {}


class _Program:
    """As much of FlatBuffers as it takes."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def methods(self) -> dict[str, float | None]:
        found = {}
        for plan in self._tables(self._follow(0), _PLANS):
            start = self._follow(self._field(plan, _NAME))
            name = self._content[start + 4 : start + 4 + min(self._read("<I", start), 64)]
            value = next(self._tables(plan, _VALUES), None)
            found[name.decode(errors="replace")] = self._number(value) if value else None
        return found

    def _number(self, value: int) -> float | None:
        form = _FORMATS.get(self._read("<B", self._field(value, _KIND)))
        if form is None:
            return None
        field = self._field(self._follow(self._field(value, _VALUE)), 0)
        return self._read(form, field) if field else 0

    def _tables(self, table: int, index: int) -> Iterator[int]:
        if field := self._field(table, index):
            vector = self._follow(field)
            for item in range(self._read("<I", vector)):
                yield self._follow(vector + 4 + 4 * item)

    def _field(self, table: int, index: int) -> int:
        """Where the field lies; 0 if it has its default."""
        fields, slot = table - self._read("<i", table), 4 + 2 * index
        offset = self._read("<H", fields + slot) if slot < self._read("<H", fields) else 0
        return offset and table + offset

    def _follow(self, position: int) -> int:
        return position + self._read("<I", position)

    def _read(self, form: str, position: int) -> int:
        value: int = struct.unpack_from(form, self._content, position)[0]
        return value
