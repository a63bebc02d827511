"""Remembers what was read from a file for as long as the file stays the same."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

_Rest = ParamSpec("_Rest")
_Answer = TypeVar("_Answer")


def per_file(
    read: Callable[Concatenate[Path, _Rest], _Answer],
) -> Callable[Concatenate[Path, _Rest], _Answer]:
    @lru_cache(maxsize=4096)
    def remembered(
        _stamp: Hashable, path: Path, /, *args: _Rest.args, **kwargs: _Rest.kwargs
    ) -> _Answer:
        return read(path, *args, **kwargs)

    @wraps(read)
    def current(path: Path, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> _Answer:
        stat = path.stat()
        stamp = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return remembered(stamp, path, *args, **kwargs)  # type: ignore[arg-type]

    return current
