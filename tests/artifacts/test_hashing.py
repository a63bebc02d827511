import hashlib
import os
import time

import pytest

from pytest_npu.artifacts.hashing import HashCache
from pytest_npu.core.errors import ProductFault


def test_a_digest_is_remembered_only_for_a_settled_and_untouched_file(tmp_path):
    content = os.urandom(9 * 2**20)
    (model := tmp_path / "model").write_bytes(content)

    def remembered_after_hashing():
        cache = HashCache(tmp_path / "cache")
        assert cache.look_at(model).digest() == hashlib.sha256(content).hexdigest()
        cache.save()
        return HashCache(tmp_path / "cache").look_at(model).known_digest

    model.touch()
    fresh = HashCache(tmp_path / "cache")
    fresh.look_at(model).digest()
    assert fresh.look_at(model).known_digest is None
    time.sleep(2.1)
    assert remembered_after_hashing()

    before = model.stat()
    model.write_bytes(content[::-1])
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert HashCache(tmp_path / "cache").look_at(model).known_digest is None


def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path):
    (model := tmp_path / "model").write_bytes(b"half")
    chunks = HashCache(tmp_path / "cache").look_at(model).chunks()
    next(chunks)
    model.write_bytes(b"half, and the rest")
    with pytest.raises(ProductFault, match="changed while"):
        list(chunks)


def test_a_damaged_cache_costs_only_time(tmp_path):
    (tmp_path / "cache").write_bytes(b"not a database" * 100)
    (model := tmp_path / "model").write_bytes(b"weights")
    digest = HashCache(tmp_path / "cache").look_at(model).digest()
    assert digest == hashlib.sha256(b"weights").hexdigest()
