"""Generates command-line flags from `Settings` classes."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from vine_seg_ros.core.settings import Setting, Settings


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter that is a `Settings` group by one flag for each of its settings."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, Settings)
    }
    plain = [parameter for name, parameter in parameters.items() if name not in groups]
    flags = [_flag(declared) for group in groups.values() for declared in group.declared()]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(
            **{each.name: values[each.name] for each in plain},
            **{name: group.pick(values) for name, group in groups.items()},
        )

    run.__signature__ = inspect.Signature([*plain, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*plain, *flags)}
    return run


def _flag(declared: Setting) -> inspect.Parameter:
    repeats = isinstance(declared.default, tuple)
    notes = (
        " Repeat it for more." if repeats else f" ({declared.allowed})" if declared.allowed else ""
    )
    kind: Any = list[str] | None if repeats else type(declared.default)
    option = typer.Option(help=declared.help + notes, show_default=bool(declared.default))
    default = None if repeats else declared.default
    return inspect.Parameter(
        declared.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[kind, option],
    )
