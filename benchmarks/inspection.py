"""`pytest-npu inspect` on models of 4 GB, beside one read of the same file.

The target is under 2 s and 200 MB. The files go to the temporary folder, which needs 5 GB free.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_npu.core.units import GIB, MIB
from tests.lab import qnn
from tests.lab.qnn_pte import write_pte

RUNS = 5
INSPECT = "import sys; from pytest_npu.cli.main import main; sys.exit(main())"
READ = "import hashlib, sys; hashlib.file_digest(open(sys.argv[1], 'rb'), 'sha256')"
# A child starts with its parent's peak, so a small process has to stand between us and it.
LAUNCH = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def sharded_pte(path: Path) -> str:
    """Sixteen real context binaries of 256 MiB, as a sharded language model has."""
    write_pte(path, *[qnn.context_binary(model="large")] * 16)
    return "executorch"


def large_gguf(path: Path) -> str:
    """With a vocabulary of Gemma's size, which is what takes the time."""
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{index}" for index in range(262_144)])
    writer.add_token_merges([f"to ken{index}" for index in range(514_906)])
    weights = np.zeros((4096, 2048), np.float16)
    for index in range(4 * GIB // weights.nbytes):
        writer.add_tensor(f"blk.{index}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return "gguf"


def measure(path: Path, code: str, *words: object) -> tuple[float, float, str]:
    """Seconds, the peak of the largest process in MiB, and the output; from a cold file."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    argv = [sys.executable, "-c", LAUNCH, sys.executable, "-c", code, *map(str, words)]
    start = time.perf_counter()
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / MIB, done.stdout


def main() -> None:
    if reason := qnn.why_unavailable():
        print(f"skipped: {reason}")
        return
    print(f"{'file':<12}{'GiB':>6}{'inspect, s':>12}{'peak, MiB':>11}{'SHA-256, s':>12}")
    for make in (sharded_pte, large_gguf):
        with tempfile.TemporaryDirectory() as folder:
            kind = make(path := Path(folder, "model"))
            words = ("inspect", path, "--json", "--qnn-sdk", qnn.host_sdk())
            seconds, peaks, outputs = zip(
                *(measure(path, INSPECT, *words) for _ in range(RUNS)), strict=True
            )
            for summary in map(json.loads, outputs):
                assert (summary["kind"], summary["message"]) == (kind, None), summary
            print(
                f"{kind:<12}{path.stat().st_size / GIB:>6.2f}{statistics.median(seconds):>12.2f}"
                f"{max(peaks):>11.0f}{measure(path, READ, path)[0]:>12.1f}"
            )


if __name__ == "__main__":
    main()
