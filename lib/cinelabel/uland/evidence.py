"""What the network says about each frame, before any decision: points, blobs, doubt and verdicts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import islice

import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from cinelabel.arrays import Flags, Floats, Ints, Pixels
from cinelabel.encoder import as_batch
from cinelabel.uland.losses import cell_centres, odds_centre
from cinelabel.uland.network import VIEW, BayesianUNet
from cinelabel.uland.profile import Profile

BLANK_SPREAD = 1.5  # grey levels


@dataclass(frozen=True)
class Evidence:
    """A row per frame; L is the number of landmarks."""

    points: Floats  # [T, L, 2] in network pixels; NaN where the heatmap shows nothing
    clean: Flags  # [T, L] the landmark passes the blob check
    epistemic: Floats  # [T, L]
    aleatoric: Floats  # [T, L]
    verdicts: Floats  # [T, 4] logits
    seen: Flags  # [T] false outside the clips that the search was confined to
    blank: Flags  # [T]
    maps: Floats  # [T, 3, h, w] heatmap, epistemic and aleatoric; h and w are 0 unless they were asked for

    def placed(self, indices: Sequence[int], count: int) -> "Evidence":
        """These rows at their places among `count` frames. The others were not looked at."""
        if len(indices) == count:
            return self
        columns = []
        for field in fields(self):
            rows = getattr(self, field.name)
            fill = np.nan if field.name == "points" else 0
            columns.append(np.full((count, *rows.shape[1:]), fill, rows.dtype))
            columns[-1][list(indices)] = rows
        return Evidence(*columns)


def gather(
    network: BayesianUNet,
    profile: Profile,
    layout: Floats,
    frames: Iterable[Pixels],
    *,
    passes: int,
    maps: bool = False,
) -> Evidence:
    """Run the network over frames, a few at a time. With no `passes` there is no dropout and no epistemic doubt.

    `layout` holds the landmarks' usual places, which name the blobs of a shared heatmap.
    """
    stream, parts = iter(frames), []
    while chunk := list(islice(stream, 8 if profile.encoder else 2)):
        parts.append(_examine(network, profile, layout, np.stack(chunk), passes, maps))
    return Evidence(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Evidence)))


@torch.inference_mode()
def _examine(
    network: BayesianUNet, profile: Profile, layout: Floats, frames: Pixels, passes: int, maps: bool
) -> Evidence:
    images = as_batch(frames, network.mean.weight.device)
    mean, sigma, verdicts, features = network(images)
    if network.gate:
        verdicts[:, VIEW] = verdicts[:, VIEW].minimum(network.gate(images).verdicts[:, VIEW])
    heat, spread = moments(network.sample(images, features, passes)) if passes else (mean.sigmoid(), 0 * mean)
    if profile.z_limit:
        epistemic, aleatoric = spread.sum((2, 3)), sigma.sum((2, 3))
    else:  # per unit of heat: a plain sum is small for a faint heatmap, which is the doubtful case
        mass = heat.sum((2, 3)) + 1e-6
        epistemic, aleatoric = spread.sum((2, 3)) / mass, (sigma * heat).sum((2, 3)) / mass

    centres = cell_centres(mean, network.stride)
    least = profile.least_blob * math.pi * (profile.radius / network.stride) ** 2
    planes = heat.cpu().numpy()
    blobs = [[find_blobs(plane, least, profile.rival_blob) for plane in frame] for frame in planes]
    if profile.shared_map:
        points = np.stack([_name((found + 0.5) * network.stride - 0.5, layout) for (found,) in blobs])
    else:
        points = np.array([[one[0] if len(one) else (np.nan, np.nan) for one in frame] for frame in blobs])
        points = (points + 0.5) * network.stride - 0.5
    if profile.coordinate_weight:
        points = _refine(mean, centres, points, 2.5 * profile.radius)
    counts: Ints = np.array([[len(one) for one in frame] for frame in blobs])

    shape = points.shape[:2]
    pictures = torch.stack([heat, spread, sigma], 1).amax(2) if maps else mean.new_zeros(len(mean), 3, 0, 0)
    return Evidence(
        points=points,
        clean=np.broadcast_to(counts == (len(layout) if profile.shared_map else 1), shape),
        epistemic=np.broadcast_to(epistemic.cpu().numpy(), shape),
        aleatoric=np.broadcast_to(aleatoric.cpu().numpy(), shape),
        verdicts=verdicts.cpu().numpy(),
        seen=np.ones(len(frames), bool),
        blank=_middle(frames).std(axis=(1, 2)) < BLANK_SPREAD,
        maps=pictures.cpu().numpy(),
    )


def moments(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 3: the heatmap is the mean over dropout passes (axis 1), and epistemic doubt is their standard deviation."""
    heat = samples.mean(1)
    return heat, (samples - heat[:, None]).square_().mean(1).sqrt_()


def find_blobs(heat: Floats, least_area: float, rival_share: float) -> Floats:
    """The centres of gravity, as (x, y) in cells, of the blobs above one half. The heaviest comes first."""
    labels, count = ndimage.label(heat > 0.5)
    rows, columns = np.nonzero(labels)
    blob, weight = labels[rows, columns] - 1, heat[rows, columns]
    area, mass, x, y = (np.bincount(blob, each, count) for each in (None, weight, weight * columns, weight * rows))
    order = np.argsort(-mass, kind="stable")
    order = order[(area[order] >= least_area) & (mass[order] >= rival_share * mass.max(initial=0))]
    return np.asarray(np.stack([x[order], y[order]], -1) / mass[order, None])


def _name(blobs: Floats, layout: Floats) -> Floats:
    """Give each landmark the blob that best keeps the usual arrangement."""
    if len(blobs) < len(layout):
        return np.full_like(layout, np.nan)
    blobs = blobs[: len(layout)]
    offsets = (layout - layout.mean(0))[:, None] - (blobs - blobs.mean(0))
    return np.asarray(blobs[linear_sum_assignment(np.square(offsets).sum(-1))[1]])


def _refine(logits: Tensor, centres: Tensor, points: Floats, reach: float) -> Floats:
    far = (centres - torch.from_numpy(points).to(centres)[:, :, None, None]).square().sum(-1) > reach**2
    refined = odds_centre(logits.masked_fill(far, -torch.inf), centres).cpu().numpy()
    return np.where(np.isnan(points), np.nan, refined)


def _middle(frames: Pixels) -> Pixels:
    """The middle of the input, clear of the padding round a wide or tall picture."""
    _, rows, columns = frames.shape
    return frames[:, rows // 4 : -rows // 4 : 2, columns // 4 : -columns // 4 : 2]
