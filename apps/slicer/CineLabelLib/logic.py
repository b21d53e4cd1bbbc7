"""What the reader can do. Each action returns at once and goes on in `poll`, so Slicer never waits for the server."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from CineLabelLib.background import Action
from CineLabelLib.client import Client, Problem
from CineLabelLib.drawings import Label
from CineLabelLib.history import History
from CineLabelLib.marks import LINE
from CineLabelLib.sending import file_of
from CineLabelLib.session import Session
from CineLabelLib.wording import BLIND, Row


def action(doing: str) -> Callable[[Callable[..., Action]], Callable[..., None]]:
    """Starts the steps unless others are under way, so that a second key press cannot save twice."""

    def wrap(steps: Callable[..., Action]) -> Callable[..., None]:
        def reported(logic: Logic, *arguments: Any, **options: Any) -> Action:
            try:
                yield from steps(logic, *arguments, **options)
            except (Problem, OSError) as error:
                logic.problem = str(error)
            finally:
                logic.busy, logic.history.state = "", logic._state()

        @functools.wraps(steps)
        def start(logic: Logic, *arguments: Any, **options: Any) -> None:
            if not logic.busy:
                logic.busy, logic.problem, logic.notice = doing, "", ""
                logic.actions.start(reported(logic, *arguments, **options))
                logic.changed()

        return start

    return wrap


class Logic(Session):
    ahead = True  # measure a cine that the reader opens, and its study, without being asked
    map: str | None = None
    _offered = False  # the open cine came from "Next cine", so accepting it opens another
    _trail: tuple[tuple[str, str], ...] = ()  # the cines that were opened, each with its task

    @action("Connecting")
    def connect(self, address: str, token: str = "") -> Action:
        client = Client(address, token)
        self.info = yield client.info
        if client.address != self.client.address:
            self.cine, self._trail = None, ()  # an id means nothing to another server
            self.study.clear()
        self.client, self.task = client, self.task if self.task in self.tasks else next(iter(self.tasks))

    @action("Opening the next cine")
    def next(self) -> Action:
        yield from self._next()

    @action("Opening the last cine")
    def back(self) -> Action:
        trail = self._trail[:-1] if self.open else self._trail
        if not trail:
            raise Problem("No cine was open before this one.")
        yield from self._open(*trail[-1])
        self._trail = trail

    @action("Sending the cine")
    def send(self, volume: Any, dicom_file: Callable[[str], str] = lambda uid: "") -> Action:
        if volume is None:
            raise Problem("Show a cine in the red view first.")
        if self.open and volume is self.stage.node("volume"):
            raise Problem("This cine is on the server already.")
        with tempfile.TemporaryDirectory() as folder:
            image = yield functools.partial(self.client.upload, file_of(volume, Path(folder), dicom_file))
        yield from self._open(image, self.task)
        if self.ahead and self.tasks[self.task]["version"] and not self.blind:
            yield from self._measure()
        if self.ahead and self.cine["study_uid"] and not (self.study.answer or self.study_blind):
            self.study.ask(functools.partial(self.client.study, image))

    def leads_away(self, row: Row) -> bool:
        """Whether following a row opens another cine, task or view."""
        other_task = row.task in self.tasks and row.task != self.task
        return bool(row.image) and (row.image != self.cine["id"] or other_task or row.view not in (None, self.view))

    @action("Opening")
    def follow(self, row: Row) -> Action:
        """Show the cine, frame and shape that a row of a list stands for."""
        if row.image and self.leads_away(row):
            yield from self._open(row.image, row.task if row.task in self.tasks else self.task)
        wanted = row.task == self.task or (self.ahead and row.frame is None)
        if wanted and self.tasks[self.task]["version"] and not (self.result or self.blind):
            yield from self._measure()
        if row.view:
            self._by_example = False
            self.set_view(row.view)
        if row.frame is not None:
            self.go(row.frame)
        if self.drawings:
            self.drawings.lit = self._shapes_of(row.measurement)
            self._dress()

    @action("Measuring")
    def measure(self) -> Action:
        yield from self._measure()

    def read_study(self) -> None:
        self.problem = BLIND if self.study_blind else ""
        if self.open and not self.problem:
            self.study.ask(functools.partial(self.client.study, self.cine["id"]))
        self.changed()

    @action("Fetching the maps")
    def show_map(self, name: str | None) -> Action:
        self.map = name
        yield from self._maps()

    @action("Searching")
    def find(self, params: dict[str, Any], picture: Path | None = None) -> Action:
        """`params` hold `view` or `query_frame`, or else a `picture` is the query."""
        image = self._predictable()
        result = yield lambda: self.client.infer(self.task, image, params, picture)
        self._image()
        assert self.clips
        self.result, self.view, self.edited, self.chosen = result, result["view"] or "", False, 0
        self._by_example, self.history = "view" not in params, History()
        self.clips.show([(clip["start"], clip["end"]) for clip in result["clips"]])
        self.stage.plot({result["score_kind"]: result["evidence"]["score"]}, {})
        if result["clips"]:
            self.go(result["clips"][0]["best_frame"])

    def draw_ruler(self) -> None:
        self.stage.markup("ruler", LINE, "ruler")
        self.stage.place("ruler")

    @action("Setting the scale")
    def calibrate(self, mm: float | None) -> Action:
        """Store the line along the ruler as `mm` long, or with None withdraw the cine's calibration line."""
        image, ends = self._image(), [point[:2] for _, point in self.stage.placed("ruler")]
        if mm is not None and (len(ends) < 2 or not mm):
            raise Problem("Draw along the ruler first, and give that line's length.")
        line = None if mm is None else {"points": ends, "mm": mm, "rater": self.rater or None}
        facts = yield lambda: self.client.calibrate(image, line)
        self._image()
        assert self.drawings
        self.cine, measured, self.result = {**facts, "labels": self.cine["labels"]}, self.result, None
        self.stage.remove("ruler", "map", exact=False)
        self.drawings.rescale(facts["mm_per_px"])
        self.values.clear()
        self.study.clear()
        self._revalue()
        self.notice = "The scale is set." if line else "The scale is removed."
        if measured:
            yield from self._measure()

    @action("Saving")
    def submit(self, instead: str | None = None, *, stay: bool = False) -> Action:
        """Save what is shown; or `instead`, "nothing" or "skip". Unless told to `stay`, go on to the next offer."""
        image, rater, edits = self._image(), self._named(), self._edits
        add, withdraw = ([{instead: True}], []) if instead else self._changes()
        seen = [label["id"] for label in self.mine()]
        edit = {"task": self.task, "rater": rater, "seen": seen, "add": add, "withdraw": withdraw}
        try:
            reply = yield lambda: self.client.save(image, edit)
        except Problem as error:
            raise Problem(f"Not saved. {error} Your edit is kept here.") from None
        for cine in (self.cine, *(one for one in self.study_cines if one["image"] == image)):
            cine["labels"] = reply["labels"]
        if not reply["saved"]:
            raise Problem(
                "Your labels of this cine have changed on the server, through another window or a save whose reply "
                "was lost. Your edit is kept here. Save again to store it."
            )
        if add and instead != "skip":
            self._blind.pop((self.task, image), None)
        self.edited = edits != self._edits
        if instead and self.open and not self.edited:
            self._begin()
        elif self.drawings and not instead:
            self.drawings.mark_saved(add)
            self._dress()
        self.history, self._by_example = History(), False
        said = {"skip": "Skipped {}.", "nothing": "Stored that {} has nothing to label."}
        self.notice = said.get(instead or "", "Saved {}.").format(self.cine["name"])
        yield from self._refresh()
        if self._offered and not stay and not self.edited:
            yield from self._next()

    @action("Starting to train")
    def train(self) -> Action:
        yield lambda: self.client.train(self.task)
        self.notice = "Training is queued."

    def _next(self) -> Action:
        rater, edits = self._named(), self._edits
        offer = yield lambda: self.client.next(self.task, rater)
        if not offer:
            yield from self._refresh()
            held, self._offered = self.info["datastore"]["held"][self.task], False
            self.notice += " The cines that are left are with other raters." if held else " No cine is left to label."
            return
        yield from self._open(offer["id"], self.task, edits, blind=offer["blind"])
        self._offered, guess = True, offer["prediction"]
        self.go(offer["frame"])
        if self.drawings and guess:
            self.drawings.guess(guess)
        elif self.clips and guess:
            self.view = guess["view"]
            self.clips.show([(guess["start"], guess["end"])])
        if offer["model"] and not self.blind:
            yield from self._measure()

    def _open(self, image: str, task: str, edits: int | None = None, *, blind: bool = False) -> Action:
        """Open a cine, unless the reader has drawn on the open one since there were this many `edits`."""
        edits = self._edits if edits is None else edits
        cine = yield lambda: self.client.cine(image)
        if blind:
            self._blind[task, image] = cine
        with tempfile.TemporaryDirectory() as folder:
            yield lambda: self.client.download_volume(image, Path(folder, "cine.nrrd"))
            if edits != self._edits:
                raise Problem("This cine stays open, because you changed it meanwhile. That change is not saved yet.")
            self.stage.load(Path(folder, "cine.nrrd"), cine["name"])
        self.cine, self.task, self._offered = cine, task, False
        self._trail = (*(one for one in self._trail if one[0] != image), (image, task))
        if self.study_blind or image not in [one["image"] for one in self.study_cines]:
            self.study.clear()
        self.go(0)
        self._begin()

    def _measure(self) -> Action:
        if self.drawings is None:
            return
        image = self._predictable()
        result = yield lambda: self.client.infer(self.task, image, {"shapes": True})
        self._image()
        self.result = result
        if result["status"] == "measured":
            self.drawings.propose(result)
            if not any(one.own for one in self.drawings.counted().values()):
                self.go(result["frame"])
        self._revalue()
        self.stage.remove("map", exact=False)
        yield from self._maps()

    def _maps(self) -> Action:
        if self.map and self.open and self.drawings and not self.stage.node(f"map {self.map}"):
            self.stage.load_maps((yield functools.partial(self.client.maps, self.task, self._predictable())))
        self.stage.show_map(self.map)

    def _changes(self) -> tuple[list[Label], list[str]]:
        """The labels to add, and the ids of those to withdraw."""
        if self.drawings:
            return self.drawings.changes(self._drawn())
        assert self.clips
        if not self.view:
            raise Problem("Name the view first.")
        if spans := self.clips.spans():
            return [{"view": self.view, "start": a, "end": b, "another": n > 0} for n, (a, b) in enumerate(spans)], []
        if not self.result or self.result["view"] != self.view:
            raise Problem("Mark the clip's start and end first.")
        return [{"view": self.view, "nothing": True}], []

    def _shapes_of(self, measurement: str | None) -> list[str]:
        """The landmarks and shapes that a measurement is made of."""
        task = self.tasks[self.task]
        of = {**task["still_definitions"], **task["definitions"]}.get(measurement, {"of": ()})["of"]
        return [name for one in of for name in ([one] if one in task["kinds"] else self._shapes_of(one))]

    def _predictable(self) -> str:
        """The open cine's id, if a model may be asked about it."""
        if self.blind:
            raise Problem(BLIND)
        return self._image()

    def _image(self) -> str:
        if not self.open:
            raise Problem("Open a cine first: the next one, or send the one that is shown.")
        return str(self.cine["id"])

    def _named(self) -> str:
        if not self.rater:
            raise Problem("Type your name under Rater first.")
        return self.rater
