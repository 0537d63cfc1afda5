"""Bags, videos and folders of images, streamed as frames. Nothing here needs ROS."""
