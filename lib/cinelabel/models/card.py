"""A model folder: safetensors weights, the graphs that run them, and a JSON card that says what they are."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import safetensors.numpy
from pydantic import Field

from cinelabel.base.arrays import Weights
from cinelabel.base.durable import write_file
from cinelabel.base.errors import InputError
from cinelabel.base.frozen import Frozen
from cinelabel.models.runtime import Graph

CARD = "card.json"
WEIGHTS = "weights.safetensors"
Side = Annotated[int, Field(ge=32, le=8192, multiple_of=32)]
CHECKED_PATIENTS = 10  # a model checked on fewer held-out patients is a draft


class Data(Frozen):
    """What a model learnt from. Patients are digests, kept so that later training holds out the same ones."""

    labels: int
    trained_on: tuple[str, ...]
    held_out: tuple[str, ...]
    checked_on: int  # held-out patients whose labels were made independently of any model
    licence: str | None = None
    credit: str | None = None
    notes: tuple[str, ...] = ()


class Card(Frozen):
    format: Literal[1, 2, 3] = 1
    name: str
    digest: str = ""  # SHA-256 of the weights file
    shape: tuple[Side, Side]  # rows and columns of the network's input
    data: Data
    metrics: dict[str, float] = Field(default_factory=dict)  # on the held-out patients

    @property
    def version(self) -> str:
        """It changes whenever an answer could: with the weights, the thresholds or the task."""
        return f"{self.name}-{hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:8]}"

    @property
    def draft(self) -> bool:
        return self.data.checked_on < CHECKED_PATIENTS


def pack(weights: Weights) -> bytes:
    """Half precision halves the file. Batch-norm statistics can exceed its range, and are small anyway."""
    return safetensors.numpy.save(
        {name: one.astype(np.float16) if one.ndim > 1 else one for name, one in weights.items()}
    )


def unpack(packed: bytes) -> Weights:
    stored = safetensors.numpy.load(packed)
    return {name: one.astype(np.float32 if one.dtype == np.float16 else one.dtype) for name, one in stored.items()}


def digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()


def save(folder: Path, card: Card, weights: Weights, graphs: Iterable[Graph] = ()) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for graph in graphs:
        graph.save(folder)
    write_file(folder / WEIGHTS, pack(weights))
    write_file(folder / CARD, card.model_dump_json(indent=1).encode() + b"\n")


def load_weights(folder: Path, card: Card) -> Weights:
    try:
        packed = (folder / WEIGHTS).read_bytes()
    except OSError as error:
        raise InputError(f"{folder / WEIGHTS} cannot be read: {error.strerror}.") from error
    if digest(packed) != card.digest:
        raise InputError(f"{folder / WEIGHTS} is damaged, or belongs to another card.")
    return unpack(packed)
