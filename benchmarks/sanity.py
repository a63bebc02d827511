"""How much garbage `check_text` catches and how much good text it flags, beside a compression test.

The peer flags text that zlib shrinks more than 2.4 times, a common guard against loops. Everything
scored here is held out: other files, faults and seeds than those that the weights were fitted to.
The good text comes from this machine's files, so the counts vary a little with what is installed.
"""

import gc
import time
import zlib
from collections import defaultdict

from benchmarks.texts import good
from benchmarks.texts.samples import samples
from pytest_npu import check_text

_SEED = 2028


def _compresses(text: str) -> bool:
    data = text.encode()
    return len(data) > 2.4 * len(zlib.compress(data))


def _milliseconds_per_kb(texts: list[str]) -> float:
    gc.collect()  # or one short text pays for all that was scored before it
    start = time.process_time()
    for text in texts:
        check_text(text)
    return (time.process_time() - start) * 1e6 / sum(len(text.encode()) for text in texts)


def _row(name: str, flags: list[tuple[bool, bool]]) -> str:
    ours, peer = (sum(column) / len(flags) for column in zip(*flags, strict=True))
    return f"{name:34}{len(flags):7}{ours:12.1%}{peer:8.1%}"


def main() -> None:
    scored = list(samples(held_out=True, seed=_SEED))
    flagged = {"bad": defaultdict(list), "good": defaultdict(list)}
    for label, group, text, prompt in scored:
        flagged[label][group].append((not check_text(text, prompt).ok, _compresses(text)))
    for label, title in (("bad", "Garbage caught"), ("good", "Good text flagged")):
        print(f"{title:34}{'texts':>7}{'check_text':>12}{'zlib':>8}")
        for group, flags in flagged[label].items():
            print(_row(f"  {group}", flags))
        print(_row("  all", [pair for flags in flagged[label].values() for pair in flags]))

    texts = [sample.text for sample in scored]
    print(f"CPU ms per KB, once the word lists are loaded: {_milliseconds_per_kb(texts):.1f}")
    prose = "\n".join(good.sentences(held_out=True)["en"])
    for kilobytes in (1, 10, 100, 1000):
        size = 1000 * kilobytes
        text = (prose * (size // len(prose) + 1))[:size]
        print(f"  English of {kilobytes} KB: {_milliseconds_per_kb([text]):.1f}")


if __name__ == "__main__":
    main()
