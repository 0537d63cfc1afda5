"""`python -m vine_seg_ros.nodes.labeller`."""

from vine_seg_ros.nodes.process import run


def main() -> None:
    """Run the node."""
    run("vine_seg_ros.nodes.labeller_node", "LabellerNode")


if __name__ == "__main__":
    main()
