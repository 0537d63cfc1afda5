"""The labeller's peers: SAM 2.1 as it comes, and with its decoder tuned."""

from functools import cache

import cv2
import numpy as np
import torch
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss
from transformers import Sam2Model

from vine_seg_ros.datasets.prompts import POSITIVE, jittered
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.pixels import encoder_scale
from vine_seg_ros.labelling.dropclick.teaching.augmentation import SampleGenerator
from vine_seg_ros.labelling.dropclick.weights import fetch_weights
from vine_seg_ros.networks.dropclick import sample_at
from vine_seg_ros.networks.sam import DEVIATION, MEAN
from vine_seg_ros.training.loop import TrainingPlan, fit

SIDE = 1024
STEPS, SAMPLES, RATE = 600, 100, 2e-4


class Stock:
    """transformers' model at 1024×1024. Of its three masks it takes the one that it rates best."""

    def __init__(self):
        self._sam = Sam2Model.from_pretrained(fetch_weights("tiny")).eval()

    @torch.no_grad()
    def open(self, image):
        """Encode the image, and return a function from a click to a mask over the frame."""
        pixels = (cv2.resize(image, (SIDE, SIDE))[..., ::-1] - np.float32(MEAN)) / np.float32(
            DEVIATION
        )
        embeddings = self._sam.get_image_embeddings(torch.from_numpy(pixels).permute(2, 0, 1)[None])
        size = image.shape[1::-1]

        @torch.no_grad()
        def prompt(point):
            points = torch.tensor(np.array(point[:2]) * SIDE / size).float().view(1, 1, 1, 2)
            result = self._sam(image_embeddings=embeddings, input_points=points)
            best = result.pred_masks[0, 0, result.iou_scores[0, 0].argmax()]
            return cv2.resize(best.float().numpy(), size) > 0

        return prompt


def tuned(labels, checkpoint):
    """The decoder alone, on SAM's own loss and our samples, with the longer side at 1024 pixels."""
    shape = labels.images[0].shape
    resolution = round(SIDE / max(shape) / encoder_scale(shape, 1))
    model = DropClickModel.load(fetch_weights("tiny"), LabellerMetadata(resolution=resolution))
    model.network.decoder.masks.dynamic_multimask_via_stability = False
    samples = SampleGenerator(labels.images, list(labels.categories), resolution, seed=0)

    @cache
    def encoded(number):
        while not len((sample := samples.make(number)).clicks):
            number += SAMPLES
        return sample, model.encode(sample.image)

    def batches(first, device):
        for step in range(first, STEPS):
            yield *encoded(step % SAMPLES), np.random.default_rng(step), device

    def loss(decoder, batch):
        sample, features, rng, device = batch
        chosen = rng.permutation(len(sample.clicks))[:4]
        clicks = [[(*jittered(rng, sample.clicks[i], sample.boxes[i]), POSITIVE)] for i in chosen]
        maps, _ = decoder(
            features.to(device, torch.float32), torch.tensor(clicks, device=device).float()
        )
        logits = sample_at(maps, torch.tensor(sample.points, device=device))[:, 0]
        truth = torch.tensor(sample.instance_ids == chosen[:, None], device=device).float()
        masks = functional.sigmoid(logits)
        dice = 1 - (2 * (masks * truth).sum(1) + 1) / (masks.sum(1) + truth.sum(1) + 1)
        return {"focal": 20 * sigmoid_focal_loss(logits, truth).mean(), "dice": dice.mean()}

    plan = TrainingPlan(STEPS, batches, loss, lambda _: RATE)
    fit(model.network.decoder, plan, checkpoint, "tuned", lambda *_: None)
    model.network.to(model.device)
    return model
