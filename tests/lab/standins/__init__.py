"""Strict stand-ins for the runtimes that need a Snapdragon, and model folders for them.

Each prefills at 400 tokens/s and decodes at 20. The head of standin.h lists what the keyword
arguments of `model` can tell one to do.
"""

from tests.lab.standins.models import model
from tests.lab.standins.runners import runner, sdk, why_unavailable

__all__ = ["model", "runner", "sdk", "why_unavailable"]
