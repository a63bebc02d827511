"""Whether the runs are all of one build."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_npu.results.files import differing, on_any_device
from pytest_npu.results.record import CaseResult
from pytest_npu.results.run import Run
from pytest_npu.results.wording import some_of


def mixed_ids(runs: Sequence[Run]) -> Iterator[str]:
    ids = list(dict.fromkeys(run.start.build_id or "unnamed" for run in runs))
    if len(ids) > 1:
        yield f"builds are mixed: the build ids are {some_of(ids, 10)}; --build-id picks one"


def mixed_files(results: Sequence[CaseResult]) -> Iterator[str]:
    groups = defaultdict(list)
    for result in results:
        # Cases with no model may each name another runner.
        groups[result.key.model or result.key.case, result.key.target].append(result)
    for (name, target), group in groups.items():
        if names := _differing(group, "runner_files") | _differing(group, "model_files"):
            yield (
                f"builds are mixed: {name} ran on {target} with two sets of files, "
                f"which differ in {some_of(sorted(names))}"
            )


def _differing(results: Sequence[CaseResult], kind: str) -> set[str]:
    """A result that ended before its files were known says nothing."""
    sets = [(result.device, files) for result in results if (files := getattr(result, kind))]
    on_device = dict(sets)
    names: set[str] = set()
    for device, files in sets:
        names.update(differing(on_any_device(sets[0][1]), on_any_device(files)))
        names.update(differing(on_device[device], files))
    return names
