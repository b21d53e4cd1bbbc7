"""Composed femurs in what the stills with calipers seldom show: both thighs, a whole leg, a shadow, a faint bone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import expit

from cinelabel.base.arrays import Floats
from cinelabel.labels.label import LandmarkLabel
from cinelabel.measure.shapes import as_points

Places = np.typing.NDArray[np.complex128]  # x + iy

FAR_THIGH, SHIN, SHADOW, FAINT = 0.45, 0.25, 0.3, 0.3  # the share of the pictures that have each


def harder_femurs(
    femurs: Sequence[LandmarkLabel], backgrounds: Sequence[LandmarkLabel], folder: Path
) -> Iterator[LandmarkLabel]:
    """One picture for each femur, mostly from farther off. Its label stays on the thigh that is nearer to the probe."""
    random = np.random.default_rng(0)
    for index, label in enumerate(femurs):
        picture = _grey(label.path)
        background = _grey(backgrounds[random.integers(len(backgrounds))].path, (picture.shape[1], len(picture)))
        shown, ends = _compose(picture, np.sort(label.drawn["femur"] @ (1, 1j)), background, random)
        Image.fromarray(shown.clip(0, 255).astype(np.uint8)).save(path := folder / f"femur_{index}.png")
        shapes = {"femur": as_points(np.stack([ends.real, ends.imag], 1))}
        yield replace(label, path=path, shapes=shapes, mm_per_px=None, independent=False)


def _compose(picture: Floats, ends: Places, background: Floats, random: np.random.Generator) -> tuple[Floats, Places]:
    rows, columns = picture.shape
    pixels = np.arange(columns) + 1j * np.arange(rows)[:, None]
    middle, own = ends.mean(), ends[1] - ends[0]
    far_thigh, shin, shadow, faint = random.random(4) < (FAR_THIGH, SHIN, SHADOW, FAINT)
    zoom = min(1.1, random.uniform(0.22, 0.36 if shin else 0.5) * columns / abs(own))
    knee = random.choice([-1, 1])
    place = complex(columns * (random.uniform(0.38, 0.62) - 0.12 * knee * shin), rows * random.uniform(0.22, 0.55))
    bone, source = own * zoom, middle + (pixels - place) / zoom
    if faint:
        level = np.quantile(picture, random.uniform(0.85, 0.95))
        picture = picture - random.uniform(0.3, 0.7) * (picture - level).clip(0)
    inside = ndimage.gaussian_filter(_at(np.ones_like(picture), source), 0.04 * rows, mode="nearest")
    shown = inside * _at(picture, source) + (1 - inside) * background * random.uniform(0, 0.8)

    def with_limb(shown: Floats, centre: complex, direction: complex, slimness: float) -> Floats:
        local = (pixels - centre) / direction
        local = local.real + 1j * local.imag * slimness
        limb = ndimage.gaussian_filter(_at(picture, middle + local * own), (0, random.uniform(0, 2)))
        share = expit(10 * (1 - np.hypot(local.real / 0.7, local.imag / 0.3)))
        return np.asarray(shown + share * (limb * random.uniform(0.55, 1.05) - shown))

    if far_thigh:
        far = bone * np.exp(random.normal(0, 0.08) + 1j * random.normal(0, 0.25))
        shown = with_limb(shown, place + bone * complex(random.normal(0, 0.12), random.uniform(0.5, 1.1)), far, -1)
    if shin:  # the tibia is shorter than the femur, and lies in less flesh
        tibia = bone * random.uniform(0.75, 0.9) * np.exp(1j * random.normal(0, 0.7))
        shown = with_limb(shown, place + knee * (0.62 * bone + 0.65 * tibia), tibia, random.uniform(1.2, 1.7))
    if shadow:  # of another bone, across the shaft
        probe, hit = complex(columns / 2, -0.4 * rows), place + bone * random.uniform(-0.25, 0.25)
        aside = ((pixels - hit) * np.conj(hit - probe)).imag / abs(hit - probe)
        beam = np.exp(-((aside / (abs(bone.real) * random.uniform(0.04, 0.13) + 1)) ** 4))
        shown = shown * (1 - random.uniform(0.6, 0.95) * beam * expit((pixels.imag - hit.imag) / 5 + 6))
    return shown, place + (ends - middle) * zoom


def _grey(path: Path, size: tuple[int, int] | None = None) -> Floats:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("L").resize(size or picture.size), np.float64)


def _at(picture: Floats, places: Places) -> Floats:
    return np.asarray(ndimage.map_coordinates(picture, [places.imag, places.real], order=1))
