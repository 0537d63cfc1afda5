"""A person's edits, on their way from the page or the node to the project.

Both hand each `Edit` to `session.EditingSession`, which runs a tool and stores the result.

To add an editing tool, write a function in `tools` and list it in `TOOLS` there. Then give it a
button in web/static/index.html and a gesture in web/static/editor.js, or a topic in
nodes/labeller/preview.py.
"""

__all__ = ["labellers", "prefetcher", "session", "tools"]
