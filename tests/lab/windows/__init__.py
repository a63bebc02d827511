"""A stand-in for a Snapdragon PC: the real sshd in front of Wine and Windows' PowerShell 7."""

from tests.lab.windows.box import WindowsLab, setup, why_unavailable
from tests.lab.windows.programs import compile_program, standin_llm

__all__ = ["WindowsLab", "compile_program", "setup", "standin_llm", "why_unavailable"]
