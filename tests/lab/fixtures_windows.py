"""Fixtures for the devices that are reached over SSH."""

import pytest

from tests.lab import toolchain


@pytest.fixture
def ssh_home(tmp_path_factory, monkeypatch):
    """An empty ~/.ssh and no agent, in place of the user's own."""
    home = tmp_path_factory.mktemp("home")
    (home / ".ssh").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return home / ".ssh"


@pytest.fixture
def linux_board(tmp_path_factory, ssh_home):
    """A new board for each test."""
    from tests.lab import sshd

    if reason := sshd.why_unavailable():
        toolchain.unavailable(reason)
    with sshd.LinuxBoard(tmp_path_factory.mktemp("board")) as board:
        yield board


@pytest.fixture(scope="session")
def running_windows_lab(tmp_path_factory):
    from tests.lab import windows

    if reason := windows.why_unavailable():
        toolchain.unavailable(reason)
    with windows.WindowsLab(tmp_path_factory.mktemp("windows")) as lab:
        yield lab


@pytest.fixture
def windows_lab(running_windows_lab, ssh_home):
    """The one box that all tests share. A test that stops its sshd starts it again."""
    return running_windows_lab
