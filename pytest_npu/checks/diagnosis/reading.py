"""Turns a log, however it was saved, into blocks of plain lines."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

from pytest_npu.core.errors import ConfigError
from pytest_npu.core.units import GIB, KIB, format_size

MAX_LOG = GIB
BLOCK = 64 * KIB

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
# Each pattern starts at the newline before its line: `re` finds a literal far faster than ^.
_CI_TIME = re.compile(rb"\n\d{4}-\d\d-\d\dT[\d:.]{8,20}Z ")
_LOGCAT = re.compile(
    rb"""\n(?:
        (?:(?:\d{4}-)?\d\d-\d\d\ [\d:.]{12,18}\ +)(?:
            \d+\ +\d+\ [VDIWEF]\ [^:\n]{0,80}:\ ?                       # -v threadtime
          | \d+-\d+\ [^\n]{1,120}?\ \ [VDIWEFA]\ \ ?                    # Android Studio
          | (?:\d+-\d+/\S+\ )?[VDIWEFA]/[^:\n]{0,80}:\ ?                # -v time, older Studio
        )
      | [VDIWEF]/[^:\n]{1,80}:\ ?                                       # -v brief, -v tag
    )""",
    re.VERBOSE,
)


def refuse_if_too_large(size: int, name: str) -> None:
    if size > MAX_LOG:
        raise ConfigError(
            f"the log is over the limit of {format_size(MAX_LOG)}; pass its beginning, "
            "where the first error is",
            name,
        )


def blocks_of(log: str | bytes) -> Iterator[bytes]:
    refuse_if_too_large(len(log), "log")
    if isinstance(log, bytes):
        return blocks_from(io.BytesIO(log), "log")
    return _plain_blocks(log[at : at + BLOCK] for at in range(0, len(log), BLOCK))


def blocks_from(stream: IO[bytes], name: str) -> Iterator[bytes]:
    pieces = _pieces(stream, name)
    first = next(pieces, b"")
    wide = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = codecs.iterdecode(chain([first], pieces), "utf-16" if wide else "utf-8", "replace")
    return _plain_blocks(text)


def _pieces(stream: IO[bytes], name: str) -> Iterator[bytes]:
    size = 0
    for piece in iter(partial(stream.read, BLOCK), b""):
        size += len(piece)
        refuse_if_too_large(size, name)
        yield piece


def _plain_blocks(pieces: Iterable[str]) -> Iterator[bytes]:
    """Each block ends at the end of a line, unless that line is longer than a block."""
    rest = b""
    for piece in pieces:
        data = rest + piece.replace("\ufeff", "").encode("utf-8", "replace")
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if not end and len(data) > BLOCK:
            end = len(data)
        block, rest = data[:end], data[end:]
        yield _plain(block)
    yield _plain(rest)


def _plain(block: bytes) -> bytes:
    # NULs are what is left of UTF-16 that PowerShell's >> appended to a UTF-8 file.
    block = block.replace(b"\0", b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    block = _CI_TIME.sub(b"\n", b"\n" + _COLOUR.sub(b"", block))
    return _LOGCAT.sub(b"\n", block)[1:]
