"""Opening and saving models of either method."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field, TypeAdapter, ValidationError

from cinelabel.base.errors import InputError
from cinelabel.base.frozen import explain
from cinelabel.models import card as cards
from cinelabel.models.tasks import Task
from cinelabel.stanloc.card import ViewCard
from cinelabel.study.methods import METHODS
from cinelabel.uland.card import LandmarkCard
from cinelabel.uland.model import LandmarkModel

if TYPE_CHECKING:
    from cinelabel.stanloc.model import ViewModel

Model = Union[LandmarkModel, "ViewModel"]
STARTERS = Path(__file__).parents[1] / "starters"
_CARD: TypeAdapter[LandmarkCard | ViewCard] = TypeAdapter(
    Annotated[LandmarkCard | ViewCard, Field(discriminator="method")]
)


def starter_names() -> list[str]:
    return sorted(card.parent.name for card in STARTERS.glob(f"*/{cards.CARD}"))


def model_folder(name: str | os.PathLike[str], base: Path = Path()) -> Path:
    """A path, relative to `base`, or `starter:NAME`."""
    text = os.fspath(name)
    if not text.startswith("starter:"):
        return base / text
    starters = starter_names()
    if (starter := text.removeprefix("starter:")) not in starters:
        raise InputError(f"There is no starter '{starter[:64]}'; there are {', '.join(starters)}.")
    return STARTERS / starter


def read_card(folder: Path) -> LandmarkCard | ViewCard:
    path = folder / cards.CARD
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{folder} is not a model folder: its {cards.CARD} cannot be read.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not JSON.") from error
    if isinstance(content, dict) and content.get("format", 1) not in (1, 2, 3):
        raise InputError(f"{path} has format {content['format']}, which needs a newer cinelabel.")
    try:
        return _CARD.validate_python(content)
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {explain(error)}.") from error


def open_folder(name: str | os.PathLike[str]) -> Model:
    """The model in a folder, or a starter, as it was saved."""
    card = read_card(folder := model_folder(name))
    weights = cards.load_weights(folder, card)
    try:
        model: Model = METHODS[card.method].open(card, weights, folder)
        model.runner  # noqa: B018 - so that weights which do not fit fail here
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error
    return model


def fitted(model: Model, task: Task, base: Path = Path()) -> Model:
    """The model with a task's own lengths, pooling or example stills. Raises `InputError` if the two do not match."""
    method, card = METHODS[model.card.method], model.card
    own = method.require(task, f"The model {card.version} is {card.method}, and the task needs {task.method}.")
    result: Model = method.fitted(model, own, base)
    return result


def save_model(model: Model, folder: str | os.PathLike[str]) -> None:
    cards.save(Path(folder), model.card, model.weights, model.graphs)
