import socket
from contextlib import closing

import pytest

from tests.e2e.user_project import UserProject


@pytest.fixture(autouse=True)
def _no_adb_server_but_the_labs(monkeypatch):
    """`local` is a port of ours with nobody behind it, until a lab fixture names its own."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:127.0.0.1:{port}")
        monkeypatch.setenv("ADBUTILS_ADB_PATH", "/bin/false")
        yield


@pytest.fixture
def project(tmp_path):
    with closing(UserProject(tmp_path)) as made:
        yield made
