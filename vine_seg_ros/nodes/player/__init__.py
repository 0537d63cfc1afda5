"""The `player` node, which publishes a recording as a camera would."""
