"""A real headless Chromium for the report, and actionlint for the CI example."""

import shutil
from contextlib import contextmanager

from tests.lab import toolchain
from tests.lab.sshd import install

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def _chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def why_unavailable():
    return None if _chromium() else "no Chromium on PATH"


def setup():
    if not _chromium():
        install({"chromium": "chromium"})
    actionlint()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if reason := why_unavailable():
        toolchain.unavailable(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=_chromium(), args=_QUIET)


def actionlint():
    return toolchain.conda_package("actionlint") / "bin" / "actionlint"
