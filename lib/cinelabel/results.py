"""What the two methods answer. The JSON of the command line and of the server is these objects, dumped."""

from typing import Any, Literal

from pydantic import Field

from cinelabel.arrays import Point
from cinelabel.cards import Card
from cinelabel.cine.cine import Cine
from cinelabel.frozen import Frozen


class Result(Frozen):
    file: str | None
    model: str
    draft: bool  # the model was checked on too few patients to be relied on
    study_uid: str | None = None
    instance_uid: str | None = None


def source(cine: Cine, card: Card) -> dict[str, Any]:
    """The fields that say which cine and which model a result is from."""
    return {
        "file": str(cine.path) if cine.path else None,
        "model": card.version,
        "draft": card.draft,
        "study_uid": cine.dicom.study_uid if cine.dicom else None,
        "instance_uid": cine.dicom.instance_uid if cine.dicom else None,
    }


class Beat(Frozen):
    """A length pooled over one run of key frames."""

    start: int
    end: int
    frame: int
    value: float


class Length(Frozen):
    value: float
    unit: Literal["mm", "px"]
    interval: tuple[float, float] | None  # holds a reader's value 9 times in 10
    frame: int
    points: tuple[Point, Point]
    percentile: float
    stands_for: str
    beats: tuple[Beat, ...]
    spread: float | None  # largest beat minus smallest


class Timeline(Frozen):
    """A value per frame."""

    confidence: tuple[float, ...]  # 0.5 and above passes every check but the temporal window
    failed: tuple[str | None, ...]  # the first check that the frame fails
    epistemic: tuple[float, ...]
    aleatoric: tuple[float, ...]
    lengths: dict[str, tuple[float | None, ...]]


class Measurement(Result):
    status: Literal["measured", "declined"]
    reason: str | None = None  # why it was declined, or why a length is missing or in pixels
    frame: int | None = None
    key_frames: tuple[int, ...] = ()
    landmarks: dict[str, Point] = Field(default_factory=dict)
    measurements: dict[str, Length] = Field(default_factory=dict)
    orientation: Literal["upright", "mirrored", "upside down", "mirrored and upside down"] = "upright"
    evidence: Timeline | None = None


class Clip(Frozen):
    start: int
    end: int  # included
    score: float
    best_frame: int


class Curves(Frozen):
    """A value per frame."""

    score: tuple[float, ...]  # that the frame shows the view
    start: tuple[float, ...]  # the distribution of the first frame
    end: tuple[float, ...]


class Location(Result):
    status: Literal["found", "absent"]
    reason: str | None = None
    clips: tuple[Clip, ...]  # best first
    view: str | None  # the trained view that the query shows
    untrained: bool  # the query is unlike every trained view, so frames were matched by their looks alone
    evidence: Curves
