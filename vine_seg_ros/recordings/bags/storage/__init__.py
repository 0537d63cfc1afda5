"""Reads one storage file of a bag, through `part.Part`.

rosbags reads intact files by their index. A recorder that loses power leaves no index, so `mcap`,
`sqlite` and `ros1` scan such files from the start and salvage every complete message.
"""

__all__ = ["part", "records"]
