# Every parameter at its default. [""] is an empty list.
/**/labeller:
  ros__parameters:
    # The project's folder, which is made if need be. Fixed at start.
    project: "~/vine_seg_project"

    # A recording from which `~/label` first collects. Fixed at start.
    recording: ""

    # The recording's image topic, if it has several. Fixed at start.
    topic: ""

    # How many frames to pick from it; 0 takes all. (0 to 10000) Fixed at start.
    count: 50

    # Take CompressedImage from `image/compressed`. Fixed at start.
    compressed: false

    # Seconds between frames that are logged automatically, if they differ enough; 0 is never. (0 to
    # 86400) Fixed at start.
    log_period: 0.0

    # Logging stops when the project's frames reach this. (0 to 100000) Fixed at start.
    max_gigabytes: 10.0

    # The model is released this long after the last click. (1 to 86400) Fixed at start.
    idle_seconds: 120.0

    # SAM 2.1's size (tiny, small, base-plus, large) or a folder with it; by default the one that
    # the project was taught with, or tiny. Fixed at start.
    weights: ""

    # The lowest object score of a taught labeller's proposals. (0 to 1) Fixed at start.
    threshold: 0.6

    # Optimiser steps. (1 to 1000000) Fixed at start.
    steps: 3000

    # Frames are encoded with this many pixels, squared; 0 suits it to the objects' size. (0 to
    # 1024) Fixed at start.
    resolution: 0

    # Seeds the new layers and the augmentation. (0 to 2147483648) Fixed at start.
    seed: 0
