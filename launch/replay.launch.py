"""Plays a recording through the node. It takes the arguments of segment.launch.py too."""

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

ARGUMENTS = {
    "bag": (None, "A bag, a video or a folder of images"),
    "namespace": ("", "The namespace of the player and the node"),
    "image": ("", "The bag's image topic, if it has several in colour"),
    "depth": ("depth", "The bag's depth topic; by default the one that is aligned to the images"),
    "loop": ("false", "Start again at the end"),
    "use_sim_time": ("true", "Publish the recording's time on /clock, and follow it"),
}
# The player's parameter: its launch argument and type
PLAYER = {
    "input": ("bag", str),
    "topic": ("image", str),
    "loop": ("loop", bool),
    "clock": ("use_sim_time", bool),
}
SECONDS_FOR_AN_ENGINE_BUILD = 3600.0


def share(*parts):
    return PathJoinSubstitution([FindPackageShare("vine_seg_ros"), *parts])


def generate_launch_description():
    """The player waits until the node subscribes, so that no frame is lost."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    values = {
        name: ParameterValue(LaunchConfiguration(argument), value_type=kind)
        for name, (argument, kind) in PLAYER.items()
    }
    player = Node(
        package="vine_seg_ros",
        executable="player",
        namespace=LaunchConfiguration("namespace"),
        parameters=[{**values, "wait": SECONDS_FOR_AN_ENGINE_BUILD}],
        output="screen",
    )
    segment = IncludeLaunchDescription(
        share("launch", "segment.launch.py"),
        launch_arguments={"image": "image", "compressed": "false"}.items(),
    )
    profile = IncludeLaunchDescription(share("launch", "large_images.launch.py"))
    return LaunchDescription([GroupAction([*arguments, profile, player, segment])])
