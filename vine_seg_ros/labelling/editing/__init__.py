"""A person's edits, on their way from the page or the node to the project.

Both hand each `Edit` to `session.EditingSession`, which runs a tool and stores the result.

The tools are in `tools`, and "Adding a tool" in docs/page.md has the steps for a new one.
"""

__all__ = ["labellers", "prefetcher", "session", "tools"]
