"""A setting is declared once, as a field; its flag, ROS parameter and docs derive from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from vine_seg_ros.core.errors import VineSegError

T = TypeVar("T")
S = TypeVar("S", bound="Settings")


@dataclass(frozen=True)
class Setting:
    """One declared setting. Its type is that of its default; a tuple holds strings."""

    name: str
    default: Any
    help: str
    limits: tuple[float, float] | None
    choices: tuple[str, ...]
    fixed: bool  # cannot change while a node runs

    @property
    def allowed(self) -> str:
        """The range or the choices, in words."""
        if self.limits:
            return f"{self.limits[0]:.12g} to {self.limits[1]:.12g}"
        return ", ".join(self.choices)

    def check(self, value: Any) -> None:
        """Raise unless the value is allowed."""
        kind = type(self.default)
        if not isinstance(value, (int, float) if kind is float else kind):
            raise VineSegError(f"{self.name} must be of type {kind.__name__}, not {value!r}")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise VineSegError(f"{self.name} must be from {self.allowed}, not {value}")
        if self.choices and value not in self.choices:
            raise VineSegError(f"{self.name} must be one of {self.allowed}, not {value!r}")


def setting(
    default: T,
    help: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    fixed: bool = False,
) -> T:
    """Declare a field of a `Settings` class."""
    metadata = {"help": help, "limits": limits, "choices": choices, "fixed": fixed}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """A group of settings, validated when it is made."""

    def __post_init__(self) -> None:
        for declared in self.declared():
            declared.check(getattr(self, declared.name))

    @classmethod
    def declared(cls) -> list[Setting]:
        """The group's settings, in order."""
        return [Setting(each.name, each.default, **each.metadata) for each in fields(cls)]

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """Make the group from those of `values` that belong to it; None means the default."""
        given = {each.name: values.get(each.name) for each in fields(cls)}
        return cls(
            **{k: tuple(v) if isinstance(v, list) else v for k, v in given.items() if v is not None}
        )
