"""A camera's frame, the trunks that are found in it, and pictures of both."""
