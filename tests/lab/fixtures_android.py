import pytest

from tests.lab import android
from tests.lab.toolchain import unavailable


@pytest.fixture
def phone_lab(tmp_path_factory, monkeypatch):
    """An empty lab, whose adb server is `local` for this test and what it starts."""
    if reason := android.why_unavailable():
        unavailable(reason)
    with android.PhoneLab(tmp_path_factory.mktemp("phones")) as lab:
        for name, value in lab.env.items():
            monkeypatch.setenv(name, value)
        yield lab


@pytest.fixture
def phone(phone_lab):
    """A stand-in for a Snapdragon 8 Gen 3 phone."""
    return phone_lab.add_phone("SM8650")
