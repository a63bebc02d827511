"""Walking a user's folders."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def walk(top: Path, enter: Callable[[str], bool]) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, in order and through links. `enter` is asked about each subfolder's name."""
    seen = set()
    for here, folders, files in os.walk(top, followlinks=True):
        folder = Path(here)
        if (real := folder.resolve()) in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(enter, folders))
        yield folder, folders, sorted(name for name in files if (folder / name).is_file())
