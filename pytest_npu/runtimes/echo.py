"""Telling a prompt that a runtime printed back from the reply that follows it."""

import re

from pytest_npu.runtimes.prompts import SPECIAL_TOKEN

_SPACE = re.compile(r"\s*")


def after_echo(prompt: str, output: str) -> str | None:
    """What follows the prompt; None if the output does not start with it.

    The prompt has been through a tokenizer, which may drop special tokens and move spaces.
    """
    position, tail = 0, ""
    prompt = prompt.replace("\r\n", "\n")
    for found in re.finditer(rf"({SPECIAL_TOKEN})|(\s+)|.", prompt):
        space = _SPACE.match(output, position)
        start = space.end() if space else position
        if found[2]:
            tail += found[2]
        elif output.startswith(found[0], start):
            position, tail = start + len(found[0]), ""
        elif not found[1]:
            return None
    return output[position:].removeprefix(tail)
