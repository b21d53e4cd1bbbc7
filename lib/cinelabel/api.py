"""The two questions, asked of a file or a cine."""

import os
from functools import cache
from typing import TypeVar

from cinelabel.cine.cine import Cine
from cinelabel.cine.read import read_cine
from cinelabel.errors import InputError
from cinelabel.models import Model, load_model
from cinelabel.results import Location, Measurement
from cinelabel.stanloc.model import ViewModel
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.reading import Reading

PathLike = str | os.PathLike[str]
M = TypeVar("M", LandmarkModel, ViewModel)


def measure(
    cine: Cine | PathLike,
    model: Model | PathLike | None = None,
    *,
    view: str | None = None,
    finder: Model | PathLike | None = None,
) -> Measurement:
    """Measure, or decline. With a `view`, only inside the clips that `finder` finds of it.

    Without a model or a finder, the starters answer.
    """
    return read(_cine(cine), model_of(LandmarkModel, model), view=view, finder=finder).result()


def locate(
    cine: Cine | PathLike,
    model: Model | PathLike | None = None,
    *,
    view: str | None = None,
    query: Cine | PathLike | None = None,
    query_frame: int | None = None,
) -> Location:
    """Find the clips that show a view, given by name or by a picture of it. Without a model, the starter answers."""
    example = None if query is None else _cine(query)
    return model_of(ViewModel, model).locate(_cine(cine), view=view, query=example, query_frame=query_frame)


def read(
    cine: Cine,
    model: LandmarkModel,
    *,
    view: str | None = None,
    finder: Model | PathLike | None = None,
    maps: bool = False,
) -> Reading:
    """Find, then measure: the reading behind `measure`, from which pictures and maps are made too."""
    view = view or model.card.task.view
    if view is None:
        return model.read(cine, maps=maps)
    found = model_of(ViewModel, finder).locate(cine, view=view)
    frames = sorted({frame for clip in found.clips for frame in range(clip.start, clip.end + 1)})
    if frames:
        return model.read(cine, frames=frames, maps=maps)
    return model.read(cine, frames=[0], maps=maps).refused(f"No part of the cine shows {view}.")


def model_of(kind: type[M], model: Model | PathLike | None) -> M:
    """A model of the kind that the question needs: as given, from its folder, or the starter."""
    measures = kind is LandmarkModel
    if model is None:
        model = _starter("mitral_annulus" if measures else "find_view")
    elif isinstance(model, str | os.PathLike):
        model = load_model(model)
    if not isinstance(model, kind):
        does, use = ("finds views", "locate") if measures else ("measures", "measure")
        raise InputError(f"The model {model.card.version} {does}; use it with `{use}`.")
    return model


@cache
def _starter(name: str) -> Model:
    return load_model(f"starter:{name}")


def _cine(cine: Cine | PathLike) -> Cine:
    return cine if isinstance(cine, Cine) else read_cine(cine)
