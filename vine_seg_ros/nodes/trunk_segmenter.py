"""`python -m vine_seg_ros.nodes.trunk_segmenter`."""

from vine_seg_ros.nodes.process import run


def main() -> None:
    """Run the node."""
    run("vine_seg_ros.nodes.segmenter_node", "TrunkSegmenter")


if __name__ == "__main__":
    main()
