"""One case's folder under logs/."""

import hashlib
import re
from pathlib import Path

from pytest_npu.core.case import CaseKey


def file_name(text: str) -> str:
    """Readable, allowed on every file system, and different for each text."""
    readable = re.sub(r"[^A-Za-z0-9+]+", "-", text).strip("-")[:60]
    return f"{readable}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:6]}"


class CaseLogs:
    def __init__(self, run_folder: Path, key: CaseKey) -> None:
        self.path = f"logs/{file_name(f'{key.name} {key.suite}')}"  # from the run's folder
        self._folder = run_folder / self.path
        self._count = 0

    def add_output(self, role: str, streams: dict[str, bytes]) -> str:
        """Returns the stem of the files, from the run's folder."""
        self._count += 1
        stem = f"{self._count:02}-{role}"
        for name, content in streams.items():
            if content or name in ("stdout", "stderr"):
                self._write(f"{stem}.{re.sub(r'[^A-Za-z0-9]+', '-', name)}.txt", content)
        return f"{self.path}/{stem}"

    def add_script(self, name: str, text: str) -> None:
        """Only the first failure's is kept."""
        if not (self._folder / name).exists():
            self._write(name, text.encode(errors="replace")).chmod(0o755)

    def _write(self, name: str, content: bytes) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._folder / name
        file.write_bytes(content)
        return file
