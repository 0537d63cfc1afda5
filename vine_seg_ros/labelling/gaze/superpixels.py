"""The gaze paper's method: attention areas, superpixels in them, and two clusters of colour."""

import cv2
import numpy as np
from scipy.cluster.vq import kmeans, vq
from skimage.segmentation import slic

from vine_seg_ros.core.arrays import Array, Image, Mask
from vine_seg_ros.geometry.patches import Patch
from vine_seg_ros.labelling.gaze.settings import GazeSettings

WIDTH = 960  # of the paper's frames, in which its lengths are given
MIN_SALIENT_AREA = 0.1  # of an object's size; smaller spots get no attention area


def segment_by_colour(image: Image, fixations: Array, settings: GazeSettings) -> list[Patch]:
    """A mask for each connected region of object colour in the attention areas."""
    scale = WIDTH / image.shape[1]
    size = WIDTH, int(np.clip(round(image.shape[0] * scale), 1, 4 * WIDTH))
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    found = np.zeros(small.shape[:2], np.uint8)
    for area, left, top in _parts(attention(small, fixations * scale, settings)):
        window = np.s_[top : top + area.shape[0], left : left + area.shape[1]]
        found[window] |= _smaller_cluster(small[window], area, settings)
    return _parts(cv2.resize(found, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0)


def attention(image: Image, fixations: Array, settings: GazeSettings) -> Mask:
    """The attention areas: discs on the fixations, the centre or salient spots; or everything."""
    area = np.full(image.shape[:2], settings.attention == "full-frame", np.uint8)
    centres = fixations
    if settings.attention == "centre":
        centres = np.array([image.shape[1::-1]]) / 2
    elif settings.attention == "saliency":
        centres = _salient_spots(image, MIN_SALIENT_AREA * settings.object_size)
    for x, y in centres.astype(int).tolist():
        cv2.circle(area, (x, y), round(settings.radius), (1,), cv2.FILLED)
    return area > 0


def _salient_spots(image: Image, least: float) -> Array:
    """Frequency-tuned saliency (Achanta et al., CVPR 2009), cut at twice its mean."""
    lab = cv2.cvtColor(cv2.GaussianBlur(image, (5, 5), 0), cv2.COLOR_BGR2Lab).astype(np.float32)
    saliency = np.linalg.norm(lab - lab.mean((0, 1)), axis=2)
    _, _, stats, centres = cv2.connectedComponentsWithStats(
        (saliency > 2 * saliency.mean()).view(np.uint8)
    )
    return np.asarray(centres[1:][stats[1:, cv2.CC_STAT_AREA] >= least])


def _smaller_cluster(image: Image, area: Mask, settings: GazeSettings) -> Mask:
    """Cluster an area's superpixels by colour into two; the smaller cluster is the objects."""
    rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    # N = A / S over the area's box keeps a superpixel the size of an object.
    labels = slic(rgb, max(round(area.size / settings.object_size), 2), start_label=0)
    sizes = np.bincount(labels[area], minlength=labels.max() + 1)
    sums = [np.bincount(labels[area], each[area], len(sizes)) for each in rgb.transpose(2, 0, 1)]
    colours = (np.stack(sums, 1) / np.maximum(sizes, 1)[:, None]).round().astype(np.uint8)
    kept = sizes > 0
    for bounds in settings.removed_colours():
        kept &= ~((colours >= bounds[::2]) & (colours <= bounds[1::2])).all(1)
    hue_and_saturation = cv2.cvtColor(colours[None], cv2.COLOR_RGB2HSV_FULL)[0, :, :2]
    features = np.hstack([colours, hue_and_saturation])[kept].astype(float)
    chosen = np.zeros(len(sizes), bool)
    if len(np.unique(features, axis=0)) > 1:
        usual = np.median(features, 0)  # random starts would seldom hit the few objects
        oddest = features[np.linalg.norm(features - usual, axis=1).argmax()]
        clusters = vq(features, kmeans(features, np.array([usual, oddest]))[0])[0]
        chosen[kept] = clusters == np.bincount(clusters, sizes[kept], 2).argmin()
    mask: Mask = chosen[labels] & area
    return mask


def _parts(mask: Mask) -> list[Patch]:
    """The mask's connected components."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return [
        (labels[top : top + height, left : left + width] == number, left, top)
        for number, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1)
    ]
