"""The labelling page: a server on a project, and its JavaScript in `static`."""
