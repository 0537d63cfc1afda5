from dataclasses import dataclass
from pathlib import Path

import pytest

from vine_seg_ros.core.fingerprint import fingerprint
from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class Before(Settings):
    steps: int = setting(1, "")
    names: tuple[str, ...] = setting((), "")


@dataclass(frozen=True)
class Renamed(Settings):
    names: tuple[str, ...] = setting((), "")
    steps: int = setting(1, "")


def test_it_follows_the_values_and_not_the_code():
    assert fingerprint(Before(), Path("a")) == fingerprint(Renamed(), "a")
    assert fingerprint(Before()) != fingerprint(Before(steps=2))
    assert fingerprint(["a"], ["b"]) != fingerprint(["a", "b"], [])


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="pass its values"):
        fingerprint(object())
