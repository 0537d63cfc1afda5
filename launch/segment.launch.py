"""Segments a live camera."""

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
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
    "compressed": ("", "true to take CompressedImage from <image>/compressed"),
    "model": ("", "A model folder; by default the shipped one"),
    "params_file": ("", "A file like config/trunk_segmenter.yaml; launch arguments override it"),
    "use_sim_time": ("", "true to follow /clock"),
    "rviz": ("false", "Open RViz on the masks"),
}
TOPICS = {"image", "depth", "camera_info"}
PARAMETERS = {"compressed": bool, "model": str, "use_sim_time": bool}


def nodes(context):
    """Only the arguments that were given become parameters, so that none hides the file's value."""
    given = {name for name in ARGUMENTS if LaunchConfiguration(name).perform(context)}
    files = [LaunchConfiguration("params_file")] if "params_file" in given else []
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in PARAMETERS.items()
        if name in given
    }
    layout = PathJoinSubstitution([FindPackageShare("vine_seg_ros"), "config", "trunks.rviz"])
    return [
        Node(
            package="vine_seg_ros",
            executable="trunk_segmenter",
            name="trunk_segmenter",
            namespace=LaunchConfiguration("namespace"),
            remappings=[(name, LaunchConfiguration(name)) for name in given & TOPICS],
            parameters=[*files, values],
            output="screen",
            respawn=True,  # it exits when inference has broken down
            respawn_delay=2.0,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=LaunchConfiguration("namespace"),
            arguments=["-d", layout],
            parameters=[{name: values[name] for name in given & {"use_sim_time"}}],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def generate_launch_description():
    """The group keeps our defaults out of a parent launch file."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([GroupAction([*arguments, OpaqueFunction(function=nodes)])])
