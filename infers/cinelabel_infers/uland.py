"""The infer task that measures."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cinelabel import api
from cinelabel.cards import Card
from cinelabel.cine.cine import Cine
from cinelabel.cine.read import read_cine
from cinelabel.exports.nrrd import write_maps
from cinelabel.models import Model
from cinelabel.stanloc.model import ViewModel
from cinelabel.tasks import LandmarkTask
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.reading import Reading
from cinelabel_infers.base import CineTask


class Measure(CineTask[LandmarkModel]):
    kind = LandmarkModel

    def __init__(
        self,
        name: str,
        task: LandmarkTask,
        live: Callable[[], Model | None],
        card: Callable[[], Card | None],
        finder: Callable[[], ViewModel] | None,
    ) -> None:
        super().__init__(name, "detection", task.landmarks, task.description, live, card)
        self._task, self._finder = task, finder

    def info(self) -> dict[str, Any]:
        return {**super().info(), "method": self._task.method, "lengths": self._task.lengths}

    def read(self, cine: Cine, *, maps: bool = False) -> Reading:
        return api.read(cine, self.model(), finder=self._finder() if self._finder else None, maps=maps)

    def __call__(self, request: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
        file = request.get("result_file")
        reading = self.read(read_cine(request["image"]), maps=file is not None)
        if file:
            write_maps(reading, Path(file))
        return file, reading.result().model_dump(mode="json")
