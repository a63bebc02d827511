"""Installs what a lab phone is made of: Debian's adbd, mksh and toybox."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import adbutils
from filelock import FileLock

from tests.lab import namespace
from tests.lab.toolchain import CACHE, cached

ADB = Path(adbutils.__file__).parent / "binaries" / "adb"
ADBD_ROOT = CACHE / "adbd"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")

# Each package, and a file that shows it is installed.
_INSTALLED = {
    "mksh": "/bin/mksh",
    "toybox": "/usr/bin/toybox",
    "bubblewrap": "/usr/bin/bwrap",
    "iproute2": "/bin/ip",
    "libprotobuf32": LIBRARIES / "libprotobuf.so.32",
    "libbrotli1": LIBRARIES / "libbrotlienc.so.1",
}
# Unpacked, never installed: the package would start an adbd that lets anybody in.
_UNPACKED = "adbd android-libbase android-libboringssl android-libcutils android-liblog".split()  # noqa: SIM905
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _missing():
    return [package for package, file in _INSTALLED.items() if not Path(file).exists()]


@cache
def why_unavailable():
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return "the phone lab needs Linux on x86-64"
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        return "the phone lab needs Debian 12"
    if _missing() and os.geteuid() != 0:
        return f"the phone lab needs `apt-get install {' '.join(_missing())}`"
    return None if "iproute2" in _missing() else namespace.why_unavailable()


def setup():
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "phone-packages.lock"):
        if missing := _missing():
            _apt("update")
            _apt("install", "-y", "--no-install-recommends", *missing)
    cached(ADBD_ROOT.name, _unpack_adbd)


def _apt(*arguments, cwd=None):
    argv = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", *arguments]
    return subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _unpack_adbd(root):
    """adbd is in backports, so this asks the system's own mirror through a private source list."""
    scratch = root.parent
    sources = _apt("indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    mirror = dict(line.split() for line in sources.splitlines())["bookworm"]
    for folder in ("lists/partial", "none"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "list").write_text(
        f"deb [signed-by={_KEYRING}] {mirror} bookworm-backports main\n", encoding="utf-8"
    )
    private = [
        f"-oDir::Etc::SourceList={scratch}/list",
        f"-oDir::Etc::SourceParts={scratch}/none",
        f"-oDir::State::Lists={scratch}/lists",
        f"-oDir::Cache={scratch}",
    ]
    _apt(*private, "update")
    _apt(*private, "download", *_UNPACKED, cwd=scratch)
    for package in scratch.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, root], check=True)


def make_system(folder):
    """Fill a phone's /system with mksh, toybox and the stand-ins for Android's own tools."""
    tools = folder / "bin"
    tools.mkdir(parents=True)
    shutil.copy(_INSTALLED["mksh"], tools / "sh")
    shutil.copy(_INSTALLED["toybox"], tools)
    for applet in subprocess.check_output([tools / "toybox"], text=True).split():
        (tools / applet).symlink_to("toybox")
    for script in (Path(__file__).parent / "phone").glob("*.sh"):
        shutil.copy(script, tools / script.stem)
        (tools / script.stem).chmod(0o755)
