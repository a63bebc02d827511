"""Eight phones beside one, and a listing of a hundred beside plain adb."""

import subprocess
from functools import partial

from benchmarks.bench import greetings, in_turn, passing, phone_lab, project, timed

STAMP = "date +%s.%N >>/data/local/tmp/times"


def span_on(count):
    """From the start of the first case to the end of the last, which leaves start-up out."""
    with project() as user, phone_lab() as lab:
        phones = [lab.add_phone() for _ in range(count)]
        user.scripted({"tiny": f"{STAMP}; sleep 1; {STAMP}"})
        user.suite(greetings(64))
        workers = ("-n", "auto") if count > 1 else ()
        whole = timed(passing, user.pytest, "--soc", "8gen3", *workers)
        times = [float(t) for phone in phones for t in (phone.tmp / "times").read_text().split()]
    return max(times) - min(times), whole


def listing():
    with project() as user, phone_lab() as lab:
        phones = [lab.add_phone() for _ in range(100)]
        run = partial(subprocess.run, check=True, capture_output=True, stdin=subprocess.DEVNULL)

        def by_hand():
            for phone in phones:
                run(["adb", "-s", phone.serial, "shell", "getprop; dumpsys battery; df /data"])

        ready = [row["state"] for row in passing(user.cli, "devices", "--json").json].count("ready")
        ours, theirs = in_turn(
            3, partial(timed, passing, user.cli, "devices"), partial(timed, by_hand)
        )
    print(f"devices, {ready} phones ready: {ours:.1f} s, a loop of adb shell {theirs:.1f} s")


def main():
    (one, one_whole), (eight, eight_whole) = span_on(1), span_on(8)
    print(f"64 cases of 1 s: {one:.1f} s on one phone, {eight:.1f} s on 8, {one / eight:.1f} x")
    print(f"with start-up: {one_whole:.1f} s and {eight_whole:.1f} s")
    listing()
