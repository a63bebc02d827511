import pytest

from pytest_npu.qnn.sdk import system_libraries
from tests.lab import qnn


@pytest.fixture(scope="session")
def readers():
    return system_libraries([qnn.host_sdk()])[:1]
