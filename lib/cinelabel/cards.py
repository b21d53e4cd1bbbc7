"""A model folder: safetensors weights, and a JSON card that says what they are."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from pydantic import Field
from torch import Tensor

from cinelabel.durable import write_file
from cinelabel.errors import InputError
from cinelabel.frozen import Frozen

CARD = "card.json"
WEIGHTS = "weights.safetensors"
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
    format: Literal[1] = 1
    name: str
    digest: str = ""  # SHA-256 of the weights file
    shape: tuple[int, int]  # rows and columns of the network's input
    data: Data
    metrics: dict[str, float] = Field(default_factory=dict)  # on the held-out patients

    @property
    def version(self) -> str:
        """It changes whenever an answer could: with the weights, the thresholds or the task."""
        return f"{self.name}-{hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:8]}"

    @property
    def draft(self) -> bool:
        return self.data.checked_on < CHECKED_PATIENTS


def pack(weights: Mapping[str, Tensor]) -> bytes:
    """Half precision halves the file. Batch-norm statistics can exceed its range, and are small anyway."""
    return safetensors.torch.save(
        {name: (value.half() if value.ndim > 1 else value).cpu().contiguous() for name, value in weights.items()}
    )


def digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()


def save(folder: Path, card: Card, network: torch.nn.Module) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_file(folder / WEIGHTS, pack(network.state_dict()))
    write_file(folder / CARD, card.model_dump_json(indent=1).encode() + b"\n")


def load_weights(folder: Path, card: Card, network: torch.nn.Module) -> None:
    try:
        packed = (folder / WEIGHTS).read_bytes()
    except OSError as error:
        raise InputError(f"{folder / WEIGHTS} cannot be read: {error.strerror}.") from error
    if digest(packed) != card.digest:
        raise InputError(f"{folder / WEIGHTS} is damaged, or belongs to another card.")
    try:
        network.load_state_dict(safetensors.torch.load(packed))
    except RuntimeError as error:
        raise InputError(f"{folder / WEIGHTS} does not fit the network that its card describes.") from error


def settle(network: torch.nn.Module) -> str:
    """Round a trained network as saving will, so that it is calibrated as it will run. Returns its digest."""
    packed = pack(network.state_dict())
    network.load_state_dict(safetensors.torch.load(packed))
    network.eval()
    return digest(packed)
