"""The labelling page: a thin server over `labelling`, and its JavaScript in `static`.

`server.serve` is the entry point, and `app` has the routes. Editing tools are added in
`labelling.editing`.
"""

__all__ = ["server", "settings"]
