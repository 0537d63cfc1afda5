"""The types of vision_msgs 4 that we publish, field for field, for writing bags without ROS."""

VISION_MSGS = {
    "Point2D": ("float64 x", "float64 y"),
    "Pose2D": ("Point2D position", "float64 theta"),
    "BoundingBox2D": ("Pose2D center", "float64 size_x", "float64 size_y"),
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ),
    "Detection2D": (
        "std_msgs/Header header",
        "ObjectHypothesisWithPose[] results",
        "BoundingBox2D bbox",
        "string id",
    ),
    "Detection2DArray": ("std_msgs/Header header", "Detection2D[] detections"),
    "BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
    "Detection3D": (
        "std_msgs/Header header",
        "ObjectHypothesisWithPose[] results",
        "BoundingBox3D bbox",
        "string id",
    ),
    "Detection3DArray": ("std_msgs/Header header", "Detection3D[] detections"),
}
