"""./dev and what it fetches."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import toolchain

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="./dev is a POSIX script")


def test_an_unknown_command_gets_the_usage(request):
    done = subprocess.run([request.config.rootpath / "dev", "tests"], capture_output=True)
    assert done.returncode == 2
    assert b"usage: ./dev" in done.stderr


def test_callers_at_the_same_time_share_one_download(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "CACHE", tmp_path)
    made = []

    def make(path):
        made.append(path)
        path.write_bytes(bytes(5_000_000))

    with ThreadPoolExecutor(8) as pool:
        sizes = set(pool.map(lambda _: toolchain.cached("model", make).stat().st_size, range(8)))
    assert (len(made), sizes) == (1, {5_000_000})


def test_a_download_that_breaks_off_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "CACHE", tmp_path)

    def break_off(path):
        path.write_bytes(b"half")
        raise ConnectionError

    with pytest.raises(ConnectionError):
        toolchain.cached("model", break_off)
    assert toolchain.cached("model", lambda path: path.write_bytes(b"all")).read_bytes() == b"all"
