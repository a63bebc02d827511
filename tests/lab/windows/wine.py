"""The Wine prefix and the PowerShell that all Windows labs share."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.lab.sshd import USER
from tests.lab.toolchain import CACHE, cached

WINE = "/usr/lib/wine/wine64"
WINESERVER = "/usr/lib/wine/wineserver64"
POWERSHELL = r"C:\Program Files\PowerShell\7\pwsh.exe"


def environment(prefix):
    return {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mshtml,winedbg.exe,winemenubuilder.exe=d",
        "USER": USER,
        "LANG": "C.UTF-8",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }


def template():
    # Wine rewrites a prefix that another build of it made.
    return cached(f"wine-prefix-{Path(WINE).stat().st_mtime_ns}", _make_prefix)


def powershell():
    return cached("powershell-win-64", _fetch_powershell)


def clone(prefix):
    """A prefix of its own in milliseconds: Windows' 700 MB are links into the template."""
    source = template()
    shutil.copytree(source, prefix, symlinks=True, ignore=shutil.ignore_patterns("windows"))
    windows = prefix / "drive_c" / "windows"
    (windows / "temp").mkdir(parents=True)
    for part in (source / "drive_c" / "windows").iterdir():
        if part.name != "temp":
            (windows / part.name).symlink_to(part)
    installed = prefix / "drive_c" / "Program Files" / "PowerShell"
    installed.mkdir()
    (installed / "7").symlink_to(powershell())


def _make_prefix(prefix):
    env = {**environment(prefix), "PATH": os.defpath, "HOME": str(prefix.parent)}
    env["WINEDLLOVERRIDES"] = "mscoree," + env["WINEDLLOVERRIDES"]  # or it offers to fetch Mono
    for command in ([WINE, "wineboot", "-i"], [WINE, "winecfg", "-v", "win10"], [WINESERVER, "-w"]):
        subprocess.run(command, env=env, check=True, capture_output=True, timeout=600)
    for link in (prefix / "drive_c" / "users" / USER).rglob("*"):
        if link.is_symlink():
            link.unlink()
            link.mkdir()


def _fetch_powershell(folder):
    import rattler

    async def install(target):
        records = await rattler.solve(["conda-forge"], ["powershell"], platforms=["win-64"])
        wanted = [record for record in records if record.name.normalized == "powershell"]
        await rattler.install(wanted, target, show_progress=False)

    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        asyncio.run(install(scratch))
        next(Path(scratch).rglob("pwsh.dll")).parent.rename(folder)
