"""Long work on a project, such as teaching and labelling, for command, page and node."""
