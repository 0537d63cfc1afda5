"""ROS 2 nodes: the only part that imports ROS. They use only calls that Humble has."""
