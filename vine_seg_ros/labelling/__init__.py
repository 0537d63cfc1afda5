"""Makes a project's labels: from a person's edits and clicks, from gaze, or by a model."""
