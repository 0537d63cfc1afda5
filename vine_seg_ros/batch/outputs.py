"""What `segment` can write besides its labels: a video, a bag and a map."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.batch.mapping import Mapper
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.folders import replacing_folder
from vine_seg_ros.frames.drawing import draw_instances
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.recordings.recording import Recording
from vine_seg_ros.recordings.settings import MapSettings
from vine_seg_ros.recordings.video import write_video

VIDEO_WIDTH = 1280
Write = Callable[[Frame, Instances], None]


@dataclass(frozen=True)
class ExtraOutputs:
    """Which of them are wanted; true if any is. They need every frame, and so cannot resume."""

    video: bool = False
    bag: bool = False
    map: MapSettings | None = None

    def __bool__(self) -> bool:
        return self.video or self.bag or self.map is not None

    def source(self, recording: Recording) -> Recording:
        """The recording to read. For a map, its frames come with their camera states."""
        if not self.map:
            return recording
        from vine_seg_ros.recordings.bags.camera import BagCamera  # rosbags is slow to import
        from vine_seg_ros.recordings.bags.synchronised_camera import SynchronisedCamera

        if not isinstance(recording, BagCamera):
            raise VineSegError(
                f"a map needs a bag with CameraInfo and TF; {recording.path} is none"
            )
        return SynchronisedCamera(recording, self.map)

    @contextmanager
    def writing(self, out: Path, mapper: Mapper, rate: float) -> Iterator[Write]:
        """Open the video and the bag, and yield `write(frame, found)`, which feeds `mapper`."""
        with ExitStack() as stack:
            if self.bag:
                from vine_seg_ros.recordings.bags.result_bag import write_results

                staged = stack.enter_context(replacing_folder(out / "bag"))
                record = stack.enter_context(write_results(staged, rate))
            append = stack.enter_context(write_video(out / "overlay.mp4", rate))

            def write(frame: Frame, found: Instances) -> None:
                if self.bag or self.map:
                    found, trunks = mapper.add(frame, found)
                    if self.bag:
                        record(frame, found, trunks)
                if self.video:
                    append(draw_instances(frame.image, found, VIDEO_WIDTH))

            yield write
