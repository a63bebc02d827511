"""A model's files on this machine."""

import os
from pathlib import Path, PurePath

from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import ProductFault


class HostFiles:
    def is_file(self, path: PurePath) -> bool:
        # Unlike Path.is_file, this is also false for a name that the system refuses.
        return os.path.isfile(path)  # noqa: PTH113

    def files_below(self, folder: PurePath) -> list[PurePath]:
        """Linked folders are followed, but never round a loop."""
        found: list[PurePath] = []
        for parent, folders, names in os.walk(folder, followlinks=True):
            here = Path(parent)
            above = {step.resolve() for step in (here, *here.parents)}
            folders[:] = [name for name in folders if (here / name).resolve() not in above]
            found += [here / name for name in names if self.is_file(here / name)]
        return sorted(found)

    def read(self, path: PurePath, limit: int = -1) -> bytes:
        try:
            with Path(path).open("rb") as file:
                return file.read(min(limit, os.fstat(file.fileno()).st_size))
        except OSError as error:
            raise ProductFault(Cause.MODEL_FILE, f"cannot read {path}: {error.strerror}") from None


HOST_FILES = HostFiles()
