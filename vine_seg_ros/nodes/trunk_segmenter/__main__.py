"""`python -m vine_seg_ros.nodes.trunk_segmenter`."""

from vine_seg_ros.nodes.common.process import run


def main() -> None:
    """Run the node."""
    run("vine_seg_ros.nodes.trunk_segmenter.node", "TrunkSegmenter")


if __name__ == "__main__":
    main()
