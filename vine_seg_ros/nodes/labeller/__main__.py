"""`python -m vine_seg_ros.nodes.labeller`."""

from vine_seg_ros.nodes.common.process import run


def main() -> None:
    """Run the node."""
    run("vine_seg_ros.nodes.labeller.node", "LabellerNode")


if __name__ == "__main__":
    main()
