"""How often the speed gate cries wolf, and how often it catches a real drop.

A seeded simulation of a noisy phone drives the product's own `Baseline` and `compare`.
"""

import argparse
import random
from dataclasses import dataclass, replace
from statistics import median

from pytest_npu.core.case import CaseKey
from pytest_npu.results.baseline import KEPT_RUNS, Baseline
from pytest_npu.results.compare import Control, compare
from pytest_npu.results.record import CaseResult, RunStart

CHECKS = 40
DROP = 0.10
_KEY = CaseKey("speed.npu.yaml", "speed", "8gen3", "model")
_CASE = CaseResult(_KEY, str(_KEY), "passed", True, "SM8650", "android", check="bench")


@dataclass(frozen=True)
class Farm:
    name: str
    noise: float = 0.03  # of each repeat
    drift: float = 0.02  # shared by one day's repeats, and by both builds
    stalls: float = 0.0  # the share of repeats that are 25% slow
    repeats: int = 5

    def day(self, dice: random.Random) -> float:
        return 100 * dice.gauss(1, self.drift)

    def repeat(self, dice: random.Random, speed: float) -> dict[str, float]:
        stall = 0.75 if dice.random() < self.stalls else 1
        return {"decode_tps": speed * stall * dice.gauss(1, self.noise)}

    def result(self, dice: random.Random, speed: float) -> CaseResult:
        rates = tuple(self.repeat(dice, speed)["decode_tps"] for _ in range(self.repeats))
        return replace(_CASE, figures={"decode_tps": median(rates)}, samples={"decode_tps": rates})


USUAL = Farm("3% noise, 2% drift, 5 repeats")
FARMS = (
    USUAL,
    Farm("the same, 3 repeats", repeats=3),
    Farm("1 repeat in 10 stalls", stalls=0.1),
    Farm("4% drift", drift=0.04),
)


def alarms(
    farm: Farm, dice: random.Random, drop: float, tolerance: float | None = None
) -> dict[str, bool]:
    """One check, with a baseline of its own, as each rule judges it."""
    baseline = Baseline()
    for number in range(KEPT_RUNS):
        baseline.add(RunStart(str(number), "", None, "", ()), farm.result(dice, farm.day(dice)))
    old = farm.day(dice)
    new = old * (1 - drop)
    result = farm.result(dice, new)

    def more() -> list[dict[str, float]]:
        return [farm.repeat(dice, new) for _ in range(farm.repeats)]

    def pairs(count: int) -> list[tuple[dict[str, float], dict[str, float]]]:
        return [(farm.repeat(dice, old), farm.repeat(dice, new)) for _ in range(count)]

    tolerances = {"decode_tps": tolerance} if tolerance else {}
    return {
        "D": compare(result, baseline, tolerances, more=more).fails,
        "F": compare(result, baseline, tolerances, more=more, control=Control({}, {}, pairs)).fails,
    }


@dataclass(frozen=True)
class Score:
    false_alarms: float  # of clean checks
    blocked: float  # of clean releases
    caught: float  # of drops


def simulate(farm: Farm, releases: int, drops: int, seed: int = 1) -> dict[str, Score]:
    dice = random.Random(seed)
    clean = [[alarms(farm, dice, 0) for _ in range(CHECKS)] for _ in range(releases)]
    slower = [alarms(farm, dice, DROP) for _ in range(drops)]
    return {
        rule: Score(
            sum(check[rule] for release in clean for check in release) / (releases * CHECKS),
            sum(any(check[rule] for check in release) for release in clean) / releases,
            sum(check[rule] for check in slower) / drops,
        )
        for rule in "DF"
    }


def main(releases: int = 1000, seed: int = 1) -> None:
    drops = 5 * releases
    print(f"{releases:,} clean releases of {CHECKS} checks, and {drops:,} drops of {DROP:.0%}")
    print(f"{'farm':32}rule  false alarms  releases blocked  drops caught")
    for farm in FARMS:
        for rule, score in simulate(farm, releases, drops, seed).items():
            rates = f"{score.false_alarms:14.3%}{score.blocked:18.1%}{score.caught:14.1%}"
            print(f"{farm.name:32}{rule:4}{rates}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args()))
