"""The server's settings, apart from the code that needs FastAPI."""

from dataclasses import dataclass

from vine_seg_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class ServeSettings(Settings):
    """The address of the page."""

    host: str = setting("127.0.0.1", "The address to listen on; any but loopback needs a token.")
    port: int = setting(8742, "The port; 0 takes a free one.", limits=(0, 65535))
