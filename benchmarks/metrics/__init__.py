"""The measures of the DropClick and gaze papers."""
