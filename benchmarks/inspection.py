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
from typing import NamedTuple

from pytest_npu.core.units import GIB
from tests.lab import qnn
from tests.lab.qnn_pte import write_pte

RUNS = 5
INSPECT = "import sys; from pytest_npu.cli.main import main; sys.exit(main())"
READ = "import hashlib, sys; hashlib.file_digest(open(sys.argv[1], 'rb'), 'sha256')"
# A child starts with its parent's peak, so a small process has to stand between us and it.
LAUNCH = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3], file=sys.stderr)"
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


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float  # of the largest process
    output: str


def measure(path: Path, code: str, *words: object) -> Cost:
    """With `path` out of the page cache."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    argv = [sys.executable, "-c", LAUNCH, sys.executable, "-c", code, *map(str, words)]
    start = time.perf_counter()
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", check=True)
    user, system, peak_kib = map(float, done.stderr.split()[-3:])
    return Cost(time.perf_counter() - start, user + system, peak_kib / 1024, done.stdout)


def report(name: str, costs: list[Cost]) -> None:
    seconds = statistics.median(cost.seconds for cost in costs)
    cpu_seconds = statistics.median(cost.cpu_seconds for cost in costs)
    peak = max(cost.peak_mib for cost in costs)
    print(f"{name:<28}{seconds:>7.2f} s{cpu_seconds:>7.2f} s of CPU{peak:>5.0f} MiB", flush=True)


def main() -> None:
    if reason := qnn.why_unavailable():
        print(f"skipped: {reason}")
        return
    for make in (sharded_pte, large_gguf):
        with tempfile.TemporaryDirectory() as folder:
            kind = make(path := Path(folder, "model"))
            words = ("inspect", path, "--json", "--qnn-sdk", qnn.host_sdk())
            costs = [measure(path, INSPECT, *words) for _ in range(RUNS)]
            for summary in (json.loads(cost.output) for cost in costs):
                assert (summary["kind"], summary["message"]) == (kind, None), summary
            report(f"inspect {kind}, {path.stat().st_size / GIB:.1f} GiB", costs)
            report("  SHA-256 of the same file", [measure(path, READ, path)])
    print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
