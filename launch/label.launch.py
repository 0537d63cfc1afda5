"""Starts the labeller, on a live camera or, with `bag`, on a recording."""

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

ARGUMENTS = {
    "namespace": ("", "The node's namespace"),
    "project": ("", "The project's folder; by default ~/vine_seg_project"),
    "image": ("", "The camera's image topic, or the bag's if it has several in colour"),
    "compressed": ("", "true to take CompressedImage from <image>/compressed"),
    "log_period": ("", "Seconds between frames that are logged automatically"),
    "bag": ("", "A recording from which ~/label first collects frames"),
    "count": ("", "How many frames to collect from it"),
    "params_file": ("", "A file like config/labeller.yaml; launch arguments override it"),
    "use_sim_time": ("", "true to follow /clock"),
    "rviz": ("false", "Open RViz on the preview"),
}
# The node's parameter: its launch argument and type
PARAMETERS = {
    "project": ("project", str),
    "topic": ("image", str),
    "compressed": ("compressed", bool),
    "log_period": ("log_period", float),
    "recording": ("bag", str),
    "count": ("count", int),
    "use_sim_time": ("use_sim_time", bool),
}


def share(*parts):
    return PathJoinSubstitution([FindPackageShare("vine_seg_ros"), *parts])


def nodes(context):
    """The labeller and RViz. An argument that is left out does not override `params_file`."""
    texts = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    values = {
        name: ParameterValue(LaunchConfiguration(argument), value_type=kind)
        for name, (argument, kind) in PARAMETERS.items()
        if texts[argument]
    }
    labeller = Node(
        package="vine_seg_ros",
        executable="labeller",
        name="labeller",
        namespace=texts["namespace"],
        remappings=[("image", texts["image"] or "image")],
        parameters=[*filter(None, [texts["params_file"]]), values],
        output="screen",
    )
    viewer = Node(
        package="rviz2",
        executable="rviz2",
        namespace=texts["namespace"],
        arguments=["-d", share("config", "labeller.rviz")],
        condition=IfCondition(texts["rviz"]),
    )
    return [labeller, viewer]


def generate_launch_description():
    """The group keeps our defaults and the Fast DDS profile out of a parent launch file."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    profile = IncludeLaunchDescription(share("launch", "large_images.launch.py"))
    return LaunchDescription([GroupAction([*arguments, profile, OpaqueFunction(function=nodes)])])
