"""The `labeller` node, which logs frames into a project and labels them on demand.

`node` has the services and the status, and `preview` the click topics. Both only translate between
ROS and `labelling`.
"""
