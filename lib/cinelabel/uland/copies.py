"""A second look at a frame that is to be reported: slightly moved and regraded copies of it, averaged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from cinelabel.base.arrays import Floats, Pixels
from cinelabel.measure import shapes
from cinelabel.measure.formulas import perimeter
from cinelabel.uland.track import Track

# Degrees of tilt, zoom, shift in x and y as shares of the height, and gamma. They lie within what training draws.
MOVES = (
    (6, 1.08, 0.02, 0.03, 1.2),
    (-6, 0.93, -0.02, 0.01, 0.9),
    (-4, 1.12, 0.04, 0.05, 0.85),
    (4, 0.96, -0.04, -0.01, 1.35),
    (9, 1.0, -0.01, 0.01, 1.0),
    (-9, 1.04, 0.01, 0.02, 1.1),
)
STRAY = 2.5  # times the usual distance from the middle copy; one that is farther has found something else
SAME_SIZE, QUORUM = 0.15, 2 / 3  # this share of the copies must be within so much of the middle size


def second_look(look: Callable[[Pixels], Track], frame: Pixels, copies: int) -> Track:
    """One row for the frame, with the mean of each shape and of its doubt over the copies."""
    maps = [np.eye(2, 3), *(_back(frame, *move[:4]) for move in MOVES[:copies])]
    moved = [_moved(frame, back, move[4]) for back, move in zip(maps[1:], MOVES, strict=False)]
    track, back = look(np.stack([frame, *moved])), np.array(maps)
    points = np.einsum("tij,tlj->tli", back[..., :2], track.points) + back[:, None, :, 2]
    borders = np.einsum("tij,trnj->trni", back[..., :2], track.borders) + back[:, None, None, :, 2]
    for index in zip(*np.nonzero(np.isfinite(borders).all((2, 3))), strict=True):
        borders[index] = shapes.resample(borders[index])

    each = [*np.moveaxis(points[:, :, None], 1, 0), *np.moveaxis(borders, 1, 0)]
    means = [_consensus(one) for one in each]
    agreed = [bool(np.isfinite(mean).all()) for mean in means]
    first = points.shape[1]
    return replace(
        track.rows([0]),
        points=np.reshape(means[:first], (1, first, 2)),
        borders=np.reshape(means[first:], (1, *borders.shape[1:])).astype(np.float32),
        clean=(track.clean.mean(0, keepdims=True) > 0.5) & agreed,
        epistemic=np.median(track.epistemic, 0, keepdims=True),
        aleatoric=np.exp(np.log(track.aleatoric + 1e-9).mean(0, keepdims=True)),
        logits=track.logits.mean(0, keepdims=True),
    )


def _consensus(copies: Floats) -> Floats:
    """The mean of one shape's copies `[T, N, 2]`, without the strays. NaN if they do not agree on its size."""
    found = copies[np.isfinite(copies).all((1, 2))]
    if not len(found):
        return np.asarray(copies[0])
    # A bone that a shadow cuts is whole in some copies and broken in others, and each of them is sure.
    sizes = [perimeter(one) for one in found]
    if np.isclose(sizes, np.median(sizes), rtol=SAME_SIZE).mean() < QUORUM:
        return np.full(found.shape[1:], np.nan)
    away = np.linalg.norm(found - np.median(found, 0), axis=-1).mean(1)
    return np.asarray(found[away <= STRAY * np.median(away) + 1e-9].mean(0))


def _back(frame: Pixels, degrees: float, zoom: float, x: float, y: float) -> Floats:
    """The affine map `[2, 3]` from a copy's points to the frame's."""
    cos, sin = np.cos(np.radians(degrees)) / zoom, np.sin(np.radians(degrees)) / zoom
    turn, middle = np.array([[cos, -sin], [sin, cos]]), (np.array(frame.shape[::-1]) - 1) / 2
    return np.column_stack([turn, middle - turn @ (middle + np.array([x, y]) * len(frame))])


def _moved(frame: Pixels, back: Floats, gamma: float) -> Pixels:
    corner = np.c_[back[:, :2], back[:, 2] + 0.5 - back[:, :2].sum(1) / 2]  # Pillow counts from a pixel's corner
    picture = Image.fromarray(frame).transform(
        (frame.shape[1], len(frame)), Image.Transform.AFFINE, corner.ravel().tolist(), Image.Resampling.BILINEAR
    )
    return np.asarray(picture.point((255 * np.linspace(0, 1, 256) ** gamma).round().astype(int).tolist()))
