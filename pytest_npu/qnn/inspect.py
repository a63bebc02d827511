"""Tells what a file was built for, from its content, without reading it whole."""

from collections.abc import Sequence
from pathlib import Path

from pytest_npu.qnn.executables import read_executable
from pytest_npu.qnn.facts import DamagedFile, FileFacts, TruncatedFile
from pytest_npu.qnn.libraries import is_qnn_file, library_sdk


def is_lfs_pointer(path: Path) -> bool:
    if path.stat().st_size > 1024:
        return False
    return path.read_bytes().startswith(b"version https://git-lfs")


def inspect_file(path: Path, readers: Sequence[Path] | None = None) -> FileFacts:
    size = path.stat().st_size
    try:
        headers = read_executable(path)
    except DamagedFile as error:
        return FileFacts(
            path, size, "other", damage=str(error), unloadable=isinstance(error, TruncatedFile)
        )
    if headers:
        sdk = library_sdk(path) if is_qnn_file(path.name) else None
        return FileFacts(path, size, "program", executable=headers, sdk=sdk, arch=headers.arch)
    return FileFacts(path, size, "unknown", note="it has not been read")
