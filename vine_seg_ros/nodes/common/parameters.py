"""ROS parameters from declared settings."""

from collections.abc import Iterable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from vine_seg_ros.core.settings import Settings


def declare(node: Node, groups: Iterable[type[Settings]]) -> dict[str, Any]:
    """Declare the groups' settings, and return their values for `Settings.pick` to check."""
    values = {}
    for declared in (each for group in groups for each in group.declared()):
        descriptor = ParameterDescriptor(
            description=declared.help,
            additional_constraints=declared.allowed,
            read_only=declared.fixed,
            dynamic_typing=True,  # so that 10 may stand for 10.0; `pick` checks types
        )
        values[declared.name] = from_ros(
            node.declare_parameter(declared.name, to_ros(declared.default), descriptor).value
        )
    return values


def to_ros(value: Any) -> Any:
    """A setting's value as a parameter's. [""] stands for an empty list, which ROS cannot hold."""
    return (list(value) or [""]) if isinstance(value, tuple) else value


def from_ros(value: Any) -> Any:
    """The reverse of `to_ros`."""
    return tuple(each for each in value if each != "") if isinstance(value, list) else value
