import shutil
from functools import cache

import pytest

from tests.lab import standins
from tests.runtimes.jobs import make_job


@pytest.fixture(scope="session")
def standin_programs(tmp_path_factory):
    """By kind, one flat folder of programs and libraries, as on a v75 phone."""

    @cache
    def staged(kind):
        trees, flat = tmp_path_factory.mktemp("trees"), tmp_path_factory.mktemp("programs")
        standins.runner(kind, trees / "build")
        standins.sdk(trees / "sdk")
        for file in trees.rglob("*"):
            if file.is_file():
                shutil.copy(file, flat)
        return flat

    return staged


@pytest.fixture
def standin_job(standin_programs, tmp_path):
    def make(kind, request, script=None, **fields):
        path = standins.model(kind, tmp_path / "qwen3", **(script or {}))
        return make_job(kind, path, request, programs=standin_programs(kind), **fields)

    return make
