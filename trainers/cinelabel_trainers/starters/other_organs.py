"""Real pictures that show no fetus, under licences that allow commercial use: a finder learns to call them unknown."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from cinelabel.cine.read import read_cine
from cinelabel.labels.label import ClipLabel
from cinelabel_trainers.starters.off_plane import COLUMNS, ROWS, fanned

HEART_FRAMES, LUNG_FRAMES = 100, 70  # of each cine; a short one gives several cuts of a frame
CREDIT = (
    "Examples of unknown views: one echo study by AILabs.tw (MIT), and seven videos of the POCUS data set, "
    "J. Born et al., Appl Sci 11(2), 672 (2021), CC BY 4.0."
)


def taught_files(data: Path) -> list[Path]:
    """The lung videos under CC BY 2.0 are from other scanners, and are left to check on."""
    with (data / "lung" / "videos.csv").open() as file:
        lungs = [data / "lung" / row["file"] for row in csv.DictReader(file) if row["licence"] == "CC BY 4.0"]
    return [*sorted((data / "echo_study").glob("*.dcm")), *lungs]


def other_organs(data: Path, folder: Path) -> Iterator[ClipLabel]:
    """Frames of adult hearts and lungs. Half are cut and spread anew, or the sector's outline would give them away."""
    random = np.random.default_rng(0)
    for path in taught_files(data):
        cine, count = read_cine(path), HEART_FRAMES if path.suffix == ".dcm" else LUNG_FRAMES
        frames = np.linspace(0, len(cine) - 1, count).astype(int).tolist()
        for index, frame in enumerate(cine.render(cine.viewport((2 * ROWS, 2 * COLUMNS)), frames)):
            picture = Image.fromarray(frame)
            if index % 2:
                side = random.uniform(0.45, 0.75)
                left, top = (1 - side) * random.uniform(0.3, 0.7), (1 - side) * random.uniform(0.2, 0.9)
                box = np.array([left, top, left + side, top + side]) * np.tile(picture.size, 2)
                picture = picture.resize((COLUMNS, ROWS), Image.Resampling.BILINEAR, tuple(box))
            if index % 4 == 3:
                picture = Image.fromarray(fanned(np.asarray(picture), random))
            picture.save(still := folder / f"{path.stem}_{index}.png")
            yield ClipLabel(path=still, patient=path.stem)
