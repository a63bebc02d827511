"""The output of a program that we know only by the user's patterns."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from pytest_npu.core.output import RawOutput
from pytest_npu.runtimes.scan import decode, join_logs

# A shorter prompt may be a part of any log line, so it is cut only from a line of its own.
_SURE_ECHO = 16


class Transcript:
    """Both streams, in which neither the reply nor an echo of the prompt can pass for a log."""

    def __init__(self, raw: RawOutput, prompts: Iterable[str | None]) -> None:
        self._streams = [[decode(raw.stdout)], [decode(raw.stderr)]]
        stripped = (prompt.replace("\r\n", "\n").strip() for prompt in prompts if prompt)
        self._echoes = [prompt for prompt in stripped if prompt]

    def take_stdout(self) -> str:
        """All of it, but for an echo at its start."""
        reply = self._streams[0].pop()
        for echo in sorted(self._echoes, key=reply.find):
            rest = reply.lstrip().removeprefix(echo)
            if rest != reply.lstrip() and (len(echo) >= _SURE_ECHO or rest.startswith("\n")):
                reply = rest.lstrip()
        return reply.rstrip("\n")

    def take_reply(self, pattern: str) -> str | None:
        for pieces in self._streams:
            whole = pieces[0]
            match = self._find_reply(pattern, whole)
            if match and match[1] is not None:
                start, end = match.span(1)
                pieces[:] = [whole[:start], whole[end:]]
                return whole[start:end].rstrip("\n")
        return None

    def last(self, pattern: str) -> re.Match[str] | None:
        """In stdout, else in stderr."""
        for pieces in self._streams:
            for piece in reversed(pieces):
                echoed = [(self._starts(echo, piece), len(echo)) for echo in self._echoes]
                for match in reversed(list(re.finditer(pattern, piece))):
                    if not any(_lies_in(match, starts, size) for starts, size in echoed):
                        return match
        return None

    def log(self) -> str:
        log = join_logs(*(piece for pieces in self._streams for piece in pieces))
        for echo in self._echoes:
            anywhere = re.escape(echo)
            log = re.sub(anywhere if len(echo) >= _SURE_ECHO else f"(?m)^{anywhere}$", "", log)
        return log

    def _find_reply(self, pattern: str, stream: str) -> re.Match[str] | None:
        """The first match, unless it starts in an echo: a prompt may hold the reply's markers."""
        match = re.search(pattern, stream)
        for echo in sorted(self._echoes, key=stream.find):
            start = stream.find(echo)
            end = start + len(echo)
            if match and start >= 0 and start <= match.start() < min(end, match.start(1)):
                later = re.compile(pattern).search(stream, end)
                match = later or (match if match.end() > end else None)
        return match

    @staticmethod
    def _starts(echo: str, piece: str) -> list[int]:
        return [found.start() for found in re.finditer(re.escape(echo), piece)]


def _lies_in(match: re.Match[str], starts: list[int], size: int) -> bool:
    before = bisect_right(starts, match.start())
    return before > 0 and match.start() + len(match[0].rstrip()) <= starts[before - 1] + size
