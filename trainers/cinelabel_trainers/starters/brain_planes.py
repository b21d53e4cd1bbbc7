"""More examples of the three planes of the fetal head, which differ only in what lies inside the skull.

From 300 whole pictures a network learns the scanner and the mother's tissue as much as the brain. A teacher that is
shown each skull upright and at one size does far better. It names the planes of HC18's heads, which have no such
label, and then every brain is set into other patients' skulls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from cinelabel.base.arrays import Floats, Pixels
from cinelabel.cine.read import read_cine
from cinelabel.labels.label import ClipLabel
from cinelabel.measure.shapes import ellipse_matrix
from cinelabel.models.encoder import as_batch, device, placed
from cinelabel.stanloc.network import FrameEncoder
from cinelabel.stanloc.profile import FAST
from cinelabel.study.loading import open_folder
from cinelabel.uland.model import LandmarkModel
from cinelabel_trainers.augment import scanner
from cinelabel_trainers.optimise import optimise
from cinelabel_trainers.starters.composed import BRAIN, Still

SIZE = 256  # pixels on the longer side, as in FETAL_PLANES_DB's stills; more would give a data set away
ALIGNED = (128, 160)
TEACHERS, STEPS, BATCH = 3, 600, 16
LEAST_CHANCE = 0.55  # that the teachers must give a plane
OWN_SKULL = 0.3  # the share of the composed pictures that are left as they were


@dataclass(frozen=True)
class Head:
    still: Still
    picture: Pixels
    skull: Floats  # [2, 3] takes a place in the unit circle to the picture's x and y

    def at(self, places: Floats) -> Floats:
        """The picture at places `[2, H, W]` of the unit circle, whose x follows the long axis."""
        x, y = np.tensordot(self.skull[:, :2], places, 1) + self.skull[:, 2, None, None]
        return np.asarray(ndimage.map_coordinates(self.picture.astype(float), [y, x], order=2)).clip(0, 255)

    @property
    def aligned(self) -> Pixels:
        rows, columns = (np.linspace(-1, 1, side) for side in ALIGNED)
        return self.at(np.array(np.meshgrid(columns, rows))).round().astype(np.uint8)


def heads(stills: Sequence[Still]) -> Iterator[Head]:
    """Those on which `hc18_head` is sure of the skull."""
    model = open_folder("starter:hc18_head")
    assert isinstance(model, LandmarkModel)
    for still in stills:
        cine = read_cine(still.path)
        if (result := model.read(cine).measurement).status == "measured":
            zoom = SIZE / max(cine.rows, cine.columns)
            picture = Image.fromarray(cine.frames[0]).resize((round(zoom * cine.columns), round(zoom * cine.rows)))
            ends = (np.array(result.shapes["head"]) + 0.5) * zoom - 0.5
            axes = ellipse_matrix(ends)
            upright = axes * np.copysign(1, axes.diagonal())  # the probe stays at the top
            yield Head(still, np.asarray(picture), np.column_stack([upright, ends.mean(0)]))


def model_labelled(named: Sequence[Head], unnamed: Sequence[Head]) -> list[Head]:
    """The unnamed heads whose plane the teachers are sure of, with that plane as their view."""
    torch.manual_seed(0)
    images = as_batch(np.stack([head.aligned for head in unnamed]), device())
    chances = sum(_chances(_teacher(named), images) for _ in range(TEACHERS)) / TEACHERS
    return [
        replace(head, still=replace(head.still, view=BRAIN[int(own.argmax())]))
        for head, own in zip(unnamed, torch.as_tensor(chances), strict=True)
        if own.max() >= LEAST_CHANCE
    ]


def transplanted(brains: Sequence[Head], skulls: Sequence[Head], folder: Path) -> Iterator[ClipLabel]:
    """A composed still for each of the `brains`, in one of the `skulls`."""
    random = np.random.default_rng(0)
    for index, brain in enumerate(brains):
        own = random.random() < OWN_SKULL
        picture = brain.picture if own else _set_into(brain, skulls[random.integers(len(skulls))], random)
        Image.fromarray(picture).save(path := folder / f"brain_{index}.png", compress_level=1)
        yield ClipLabel(path=path, patient=brain.still.patient, view=brain.still.view, span=(0, 0))


def _set_into(brain: Head, host: Head, random: np.random.Generator) -> Pixels:
    pixels = np.indices(host.picture.shape)[::-1] - host.skull[:, 2, None, None]
    places = np.tensordot(np.linalg.inv(host.skull[:, :2]), pixels, 1)
    places[0] *= random.choice([-1, 1])
    inner, share = brain.at(places), expit(12 * (1.15 - np.hypot(*places)))
    outer = host.picture * np.clip((inner * share).sum() / (host.picture * share).sum(), 0.5, 2)
    return np.asarray((outer + share * (inner - outer)).clip(0, 255).round(), np.uint8)


def _teacher(named: Sequence[Head]) -> FrameEncoder:
    network = placed(FrameEncoder(FAST.model_copy(update={"shallow": False}), len(BRAIN), pretrained=True))
    network.encoder.freeze_stem()
    images = as_batch(np.stack([head.aligned for head in named]), torch.device("cpu"))
    planes = torch.tensor([BRAIN.index(head.still.view) for head in named])

    def loss() -> Tensor:
        picks = torch.multinomial(planes.bincount()[planes] ** -0.8, BATCH, replacement=True)
        motion = scanner.draw_motion(BATCH, degrees=8, zoom=1.1, shift=0.03)
        motion[:, 0] *= scanner.sometimes(-torch.ones(BATCH), 0.5, 1)[:, None]
        batch = scanner.move_images(images[picks], motion, scanner.draw_bend(BATCH, ALIGNED, 0.02))
        batch[::2] = scanner.retune(batch[::2])
        logits = network.classify(network(batch.to(device())))[:, 1:]
        return F.cross_entropy(logits, planes[picks].to(device()), label_smoothing=0.1)

    optimise(network, loss, (step / STEPS for step in range(STEPS)), learning_rate=1e-3, weight_decay=0.05)
    return network


@torch.no_grad()
def _chances(teacher: FrameEncoder, images: Tensor) -> Tensor:
    """Of each plane, for each image and its mirror image together."""
    both = torch.cat([teacher.classify(teacher(part)) for part in torch.cat([images, images.flip(3)]).split(BATCH)])
    return both[:, 1:].softmax(1).view(2, len(images), -1).mean(0)
