"""What the benchmarks share: where the data is, a scratch folder, and how a row is printed."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch

from cinelabel.labels import ClipLabel, LandmarkLabel
from cinelabel.tables import read_table

DATA = Path(os.environ.get("CINELABEL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


def report(name: str, figures: Mapping[str, object]) -> None:
    shown = {key: round(value, 3) if isinstance(value, float) else value for key, value in figures.items()}
    kept = {key: value for key, value in shown.items() if value is not None}
    print(json.dumps({"run": name, **kept, "threads": torch.get_num_threads()}), flush=True)


def landmark_labels(table: Path, split: str | None = None) -> list[LandmarkLabel]:
    return [label for label in read_table(table).split(split) if isinstance(label, LandmarkLabel)]


def clip_labels(table: Path) -> list[ClipLabel]:
    return [label for label in read_table(table).labels if isinstance(label, ClipLabel)]
