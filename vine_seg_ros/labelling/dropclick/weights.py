"""Finds SAM 2.1's pretrained weights, in a folder or through the model hub's cache."""

from pathlib import Path

from vine_seg_ros.core.errors import VineSegError, needs_extra
from vine_seg_ros.labelling.dropclick.settings import SIZES

FILES = ("config.json", "model.safetensors")


def local_weights(weights: str) -> Path:
    """The folder of a size, or the folder given. It never touches the network."""
    if weights in SIZES:
        with needs_extra("label"):
            from huggingface_hub import try_to_load_from_cache
        found = [try_to_load_from_cache(_repository(weights), name) for name in FILES]
        if not all(isinstance(each, str) for each in found):
            raise VineSegError(
                f"SAM 2.1 {weights} is not on this machine; while online, run: "
                f"vine-seg fetch-weights --weights {weights}"
            )
        return Path(str(found[0])).parent
    folder = Path(weights).expanduser()
    if not all((folder / name).is_file() for name in FILES):
        raise VineSegError(
            f"weights must be one of {', '.join(SIZES)}, or a folder with {' and '.join(FILES)}; "
            f"{weights} is neither. Make one with: vine-seg fetch-weights --out FOLDER"
        )
    return folder


def fetch_weights(weights: str, out: Path | None = None) -> Path:
    """Download a size into the cache, or into `out`, unless it is there already."""
    if weights not in SIZES and out is not None:
        raise VineSegError(f"only a size can be downloaded: {', '.join(SIZES)}")
    if out is None:
        try:
            return local_weights(weights)
        except VineSegError:
            if weights not in SIZES:
                raise
    with needs_extra("label"):
        from huggingface_hub import hf_hub_download
    try:
        files = [hf_hub_download(_repository(weights), name, local_dir=out) for name in FILES]
    except Exception as error:  # whatever the hub's HTTP client of the day raises
        raise VineSegError(
            f"SAM 2.1 {weights} could not be downloaded ({str(error).splitlines()[0]}). Run "
            "`vine-seg fetch-weights --out FOLDER` on a machine that is online, copy the folder, "
            "and give it as --weights"
        ) from error
    return Path(files[0]).parent


def _repository(size: str) -> str:
    return f"facebook/sam2.1-hiera-{size}"
