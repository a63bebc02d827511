"""A run's context, for the commands that build or that hold devices."""

import argparse
import sys
from contextlib import closing

from pytest_npu.cli.common import project_of
from pytest_npu.core.notifier import Notifier
from pytest_npu.session.context import Context, Switches
from pytest_npu.session.selection import Selection


def context_of(args: argparse.Namespace, selection: Selection) -> closing[Context]:
    return closing(Context(project_of(args), selection, Switches(), Notifier(sys.stderr)))
