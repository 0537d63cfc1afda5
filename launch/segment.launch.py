"""Segments a live camera, or several."""

import re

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
    "image": ("image", "The camera's image topic"),
    "depth": ("depth", "Depth that is aligned to the image, if there is any"),
    "camera_info": ("camera_info", "The calibration; by default the topic beside the image"),
    "cameras": (
        "",
        "Names of several cameras, such as left,right. "
        "Their topics are then left/image:=, left/depth:=, left/camera_info:= and so on",
    ),
    "compressed": ("", "true to take CompressedImage from <image>/compressed"),
    "model": ("", "A model folder; by default the shipped one"),
    "detector": ("", "Your own YOLO .onnx or .engine, in place of the model's detector"),
    "confidence": ("", "The lowest score that is kept; by default the model's own threshold"),
    "classes": ("", "The classes to keep, such as trunk,post; by default the model's choice"),
    "runtime": ("", "The back end, such as tensorrt or onnxruntime; by default the fastest"),
    "params_file": ("", "A file like config/trunk_segmenter.yaml; launch arguments override it"),
    "use_sim_time": ("", "true to follow /clock"),
    "rviz": ("false", "Open RViz on the masks; with cameras, on the first one's"),
}
TOPIC = re.compile(r"(\w+/)?(image|depth|camera_info)")  # the names of arguments that remap
SCALARS = {
    "compressed": bool,
    "model": str,
    "detector": str,
    "confidence": float,
    "runtime": str,
    "use_sim_time": bool,
}
LISTS = ("cameras", "classes")
RVIZ_TOPICS = ("overlay", "target/mask", "markers", "target/points")  # of config/trunks.rviz


def share(*parts):
    return PathJoinSubstitution([FindPackageShare("vine_seg_ros"), *parts])


def names_in(text):
    """The names in `a,b` or `[a, b]`. `[]` gives [""], which the node takes for an empty list."""
    return [each.strip(" '\"") for each in text.strip(" []").split(",")]


def nodes(context):
    """The node and RViz. An argument that is left out does not override `params_file`."""
    given = {name: text for name, text in context.launch_configurations.items() if text}
    files = [LaunchConfiguration("params_file")] if "params_file" in given else []
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in SCALARS.items()
        if name in given
    }
    values |= {name: ParameterValue(names_in(given[name])) for name in LISTS if name in given}
    first = names_in(given.get("cameras", ""))[0]
    return [
        Node(
            package="vine_seg_ros",
            executable="trunk_segmenter",
            name="trunk_segmenter",
            namespace=LaunchConfiguration("namespace"),
            remappings=[(name, topic) for name, topic in given.items() if TOPIC.fullmatch(name)],
            parameters=[*files, values],
            output="screen",
            respawn=True,  # it exits when inference keeps failing
            respawn_delay=2.0,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=LaunchConfiguration("namespace"),
            arguments=["-d", share("config", "trunks.rviz")],
            remappings=[
                (f"trunk_segmenter/{topic}", f"trunk_segmenter/{first}/{topic}")
                for topic in RVIZ_TOPICS
                if first
            ],
            parameters=[{name: values[name] for name in given.keys() & {"use_sim_time"}}],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def generate_launch_description():
    """The group keeps our defaults and the Fast DDS profile out of a parent launch file."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    profile = IncludeLaunchDescription(share("launch", "large_images.launch.py"))
    return LaunchDescription([GroupAction([*arguments, profile, OpaqueFunction(function=nodes)])])
