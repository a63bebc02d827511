"""Windows programs built with mingw."""

import hashlib
import subprocess
from pathlib import Path

from tests.lab.toolchain import cached

COMPILER = "x86_64-w64-mingw32-gcc"


def compile_program(source, name="program.exe", flags=()):
    """Build C, given as text or as a path, into a file that is alone in its folder.

    The entry point may be `main` or `wmain`.
    """
    text = source.read_text(encoding="utf-8") if isinstance(source, Path) else source
    flags = [*flags, "-municode"] if "wmain" in text else list(flags)

    def build(folder):
        folder.mkdir()
        command = [COMPILER, "-O1", "-s", "-xc", "-", "-xnone", "-o", folder / name, *flags]
        subprocess.run(command, input=text.encode(), check=True)

    digest = hashlib.sha256(repr((text, name, flags)).encode()).hexdigest()[:16]
    return cached(f"mingw-{digest}", build) / name


def standin_llm():
    """standin_llm.exe. The head of its source gives its command line."""
    return compile_program(Path(__file__).with_name("standin_llm.c"), "standin_llm.exe")


def login_shell():
    return compile_program(Path(__file__).with_name("login_shell.c"), "login_shell.exe")
