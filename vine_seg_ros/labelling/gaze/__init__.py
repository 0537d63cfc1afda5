"""Eye trackers' recordings, their fixations, and the labels that those give."""
