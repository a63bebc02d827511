"""Registers the parts of the plugin, once there is an NPU test or option."""

import signal
import threading

import pytest

from pytest_npu.plugin.collection import Collection
from pytest_npu.plugin.parallel import Parallel
from pytest_npu.plugin.protocol import Protocol
from pytest_npu.plugin.recorder import Recorder
from pytest_npu.plugin.settings import context_of, is_worker

_COLLECTION = pytest.StashKey[Collection]()


def wake(config: pytest.Config) -> Collection:
    if _COLLECTION not in config.stash:
        context, plugins = context_of(config), config.pluginmanager
        collection = config.stash[_COLLECTION] = Collection(config, context)
        plugins.register(collection, "npu-collection")
        if not (config.option.collectonly or config.option.setuponly):
            plugins.register(Protocol(context), "npu-protocol")
            if not is_worker(config):
                plugins.register(Recorder(config, context), "npu-recorder")
                plugins.register(Parallel(context), "npu-parallel")
            _treat_sigterm_as_ctrl_c(config)
    return config.stash[_COLLECTION]


def _treat_sigterm_as_ctrl_c(config: pytest.Config) -> None:
    """CI cancels a job with SIGTERM, which would otherwise leave runners and leases behind."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if on_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(_restore_sigterm)


def _restore_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
