"""The peers' networks, with random weights."""

import cv2
import numpy as np
import torch
from ultralytics import YOLO

from vine_seg_ros.geometry.letterbox import Letterbox


def random_yolo(config, classes, photo):
    """Batch norm is fitted to the photo: else signals fade, and every cell answers alike."""
    torch.manual_seed(0)
    yolo = YOLO(config)
    arguments = yolo.model.args
    yolo.model = model = type(yolo.model)(config, nc=len(classes), verbose=False)
    model.names, model.task, model.args = dict(enumerate(classes)), yolo.task, arguments
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.fill_(0.3)  # with 1, the network is chaotic
    views = [Letterbox.into(photo.shape[:2], (320, 320)).apply(photo), photo[:320, :320]]
    with torch.no_grad():
        model.train()(
            torch.from_numpy(np.array(cv2.dnn.blobFromImages(views, 1 / 255, swapRB=True)))
        )
    return yolo


def stock_psp():
    """The paper's segmenter, as segmentation_models_pytorch builds it."""
    import segmentation_models_pytorch as smp

    return smp.PSPNet("mobilenet_v2", encoder_weights=None, classes=1).eval()
