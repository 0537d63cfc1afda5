"""An example: a RealSense camera and the node. It takes the arguments of segment.launch.py too."""

from launch.actions import GroupAction, IncludeLaunchDescription, ResetLaunchConfigurations
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

CAMERA = {
    "camera_namespace": "camera",
    "camera_name": "camera",
    "rgb_camera.color_profile": "1280,720,30",
    "align_depth.enable": "true",
}
TOPICS = {
    "image": "/camera/camera/color/image_raw",
    "depth": "/camera/camera/aligned_depth_to_color/image_raw",
}


def share(*parts):
    return PathJoinSubstitution([FindPackageShare("vine_seg_ros"), *parts])


def generate_launch_description():
    """The driver gets none of our arguments: it warns about each that it does not know."""
    driver = IncludeLaunchDescription(
        PathJoinSubstitution([FindPackageShare("realsense2_camera"), "launch", "rs_launch.py"]),
        launch_arguments=CAMERA.items(),
    )
    segment = IncludeLaunchDescription(
        share("launch", "segment.launch.py"),
        launch_arguments=TOPICS.items(),
    )
    profile = IncludeLaunchDescription(share("launch", "large_images.launch.py"))
    camera = GroupAction([ResetLaunchConfigurations(), driver])
    return LaunchDescription([GroupAction([profile, camera, segment])])
