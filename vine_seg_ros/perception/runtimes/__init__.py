"""Model folders, and the back ends that run their graphs behind one protocol."""
