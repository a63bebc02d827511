"""A log's lines as rules see them: with no colours, logcat prefixes or CI time stamps."""

import re

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
# Each pattern starts at the newline before its line: `re` finds a literal far faster than ^.
_CI_TIME = re.compile(rb"\n\d{4}-\d\d-\d\dT[\d:.]{8,20}Z ")
_LOGCAT = re.compile(
    rb"""\n(?:
        (?:(?:\d{4}-)?\d\d-\d\d\ [\d:.]{12,18}\ +)(?:
            \d+\ +\d+\ [VDIWEF]\ [^:\n]{0,80}:\ ?                       # -v threadtime
          | \d+-\d+\ [^\n]{1,120}?\ \ [VDIWEFA]\ \ ?                    # Android Studio
          | (?:\d+-\d+/\S+\ )?[VDIWEFA]/[^:\n]{0,80}:\ ?                # -v time, older Studio
        )
      | [VDIWEF]/[^:\n]{1,80}:\ ?                                       # -v brief, -v tag
    )""",
    re.VERBOSE,
)


def plain_lines(block: bytes) -> bytes:
    # NULs are what is left of UTF-16 that PowerShell's >> appended to a UTF-8 file.
    block = block.replace(b"\0", b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    block = block.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # as copied from a web page
    block = _CI_TIME.sub(b"\n", b"\n" + _COLOUR.sub(b"", block))
    return _LOGCAT.sub(b"\n", block)[1:]
