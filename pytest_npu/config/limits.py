"""How much a user's file may hold. Past these, the refusal comes before the work."""

from pytest_npu.core.units import MIB

YAML_BYTES = 4 * MIB
NESTING = 32
NAME_LENGTH = 255
# What a file, or one matrix, may come to once aliases and placeholders are written out.
VALUES = 250_000
CHARACTERS = 32 * MIB
COMBINATIONS = 10_000  # of the models of a manifest, or the cases of a suite
EXTENDED_FILES = 32
PLANNED_CASES = 100_000  # of one suite: cases x models x targets
PROMPT_BYTES = MIB
PROMPT_SET_BYTES = 16 * MIB
PROMPT_SET_LINES = 10_000
TEXT_BYTES = 32 * MIB  # of a perplexity text
