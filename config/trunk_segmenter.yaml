# Every parameter at its default. [""] is an empty list.
/**/trunk_segmenter:
  ros__parameters:
    # Which trunks get a mask. (all, nearest, on_demand, none)
    segment: "all"

    # Take CompressedImage from `image/compressed`.
    compressed: false

    # Names of cameras that share the model; each gets its own topics. Fixed at start.
    cameras: [""]

    # The overlay's highest rate, in hertz. (0.1 to 1000)
    overlay_rate: 5.0

    # The overlay's greatest width in pixels. (64 to 16384)
    overlay_width: 640

    # Configure and activate at start; turn it off under a lifecycle manager. Fixed at start.
    autostart: true

    # A frame that neither moves nor jumps, for tracking.
    odom_frame: "odom"

    # A frame on the robot with z up; by default `base_footprint`, or else `base_link`, or else the
    # frame that positions are given in.
    ground_frame: ""

    # The height of the ground frame above the ground, in metres. (-10 to 10)
    ground_offset: 0.0

    # Whether the images are rectified; `auto` assumes so if their topic contains `image_rect`.
    # (auto, raw, rectified)
    rectified: "auto"

    # The frame of the 3D outputs.
    target_frame: "odom"

    # How long 3D outputs wait for late depth and TF, in seconds. (0 to 1)
    max_wait: 0.2

    # The lowest score that is kept; below 0, the model's own threshold. (-1 to 1)
    confidence: -1.0

    # Of two boxes with a greater IoU, the weaker is dropped. (0 to 1)
    overlap: 0.5

    # The most boxes in a frame. (1 to 1000)
    max_detections: 100

    # The names of the classes to keep; by default the model's own choice, such as `trunk`.
    classes: [""]

    # The runtime; `auto` takes the first of the others that works. (auto, tensorrt, onnxruntime-
    # cuda, torch, onnxruntime, openvino)
    runtime: "auto"

    # `auto` is FP16 on a GPU, and INT8 on a CPU with AVX2 or Arm's dot product. (auto, fp32, fp16,
    # int8)
    precision: "auto"

    # CPU threads for inference; 0 is one for each core, up to 4. (0 to 256)
    threads: 0

    # The folder for compiled networks; by default `~/.cache/vine_seg_ros`.
    engine_cache: ""

    # A model folder; by default the shipped one.
    model: ""

    # Your own YOLO `.onnx` or `.engine`, in place of the model's detector.
    detector: ""

    # The output layout of `detector`, where its shape does not tell. (auto, yolov5, yolov8,
    # end2end)
    layout: "auto"
