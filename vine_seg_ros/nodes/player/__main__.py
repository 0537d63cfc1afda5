"""`python -m vine_seg_ros.nodes.player`, which is what `vine-seg play` runs."""

from vine_seg_ros.nodes.common.process import run


def main() -> None:
    """Run the node."""
    run("vine_seg_ros.nodes.player.node", "Player")


if __name__ == "__main__":
    main()
