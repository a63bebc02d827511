"""Runs one NPU test: again after a farm fault, and with only the last attempt reported."""

from collections.abc import Generator
from contextlib import suppress

import pytest
from _pytest.runner import runtestprotocol

from pytest_npu.plugin.collection import no_target_message
from pytest_npu.plugin.items import CASE, TRIAL, failing_plainly
from pytest_npu.plugin.reports import outcome_of, own_problem, restated
from pytest_npu.results.journal import encode
from pytest_npu.results.junit import properties
from pytest_npu.session.attempts import CaseRun
from pytest_npu.session.bundles import Bundles
from pytest_npu.session.comparing import compare_with_accepted
from pytest_npu.session.context import Context
from pytest_npu.session.trial import Trial

LINES = "npu_lines"  # an attribute of a test's last report, which xdist carries to the controller


class Protocol:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._bundles = Bundles(context)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        case = item.stash.get(CASE, None)
        if case is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports: list[pytest.TestReport] = []

        def once(trial: Trial) -> None:
            item.stash[TRIAL] = trial
            try:
                reports[:] = runtestprotocol(item, log=False, nextitem=nextitem)
            except BaseException:
                # After Ctrl-C pytest would tear fixtures down later, when the lease is gone.
                with suppress(Exception, pytest.fail.Exception):
                    item.session._setupstate.teardown_exact(None)
                raise

        run = CaseRun(self._context, self._bundles, case)
        trial = run.attempt(once)
        del item.stash[TRIAL]
        by_us = bool(trial.fault) or not trial.learnt.raised_by_test
        outcome, reason = outcome_of(reports, trial)
        result = run.conclude(trial, outcome, item.nodeid, reason)
        final = restated(reports, result, by_us, self._context.folder)
        final[-1].user_properties.extend(properties(result))
        setattr(final[-1], LINES, [*map(encode, run.attempts), encode(result)])
        for report in final:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if CASE in item.stash and item.stash[CASE] is None:
            pytest.fail(no_target_message(self._context), pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Notes a failure as it happens, a subtest's too, so that no later fault undoes it."""
        report = yield
        trial = item.stash.get(TRIAL, None)
        if trial and report.failed and not (trial.fault or trial.learnt.problem):
            trial.learnt.problem = own_problem(report, trial)
            trial.learnt.raised_by_test = True
        return report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        trial = item.stash.get(TRIAL, None)
        if trial:
            with failing_plainly():
                trial.begin()
        yield
        if trial:
            with failing_plainly():
                trial.require_a_process()
                compare_with_accepted(trial)
