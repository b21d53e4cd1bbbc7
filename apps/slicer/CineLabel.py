"""The CineLabel module for 3D Slicer. Add this folder to Slicer's additional module paths.

Slicer's Qt binding makes a value of what PySide makes a method, such as a field's `text`. So that the tests can run
this widget on PySide, it reads such things through `property`, which means the same in both.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

import slicer
from CineLabelLib import wording
from CineLabelLib.controls import RowList, column, field, fill, paragraph, row
from CineLabelLib.logic import Logic
from CineLabelLib.stage import MAPS

POLL_MILLISECONDS = 15
NO_PHASE, NO_VIEW = "No phase", "No view"


class CineLabel(ScriptedLoadableModule):  # type: ignore[misc]
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title, parent.categories, parent.contributors = "CineLabel", ["Ultrasound"], ["cinelabel"]
        parent.dependencies = ["Markups", "Plots"]
        parent.helpText = "Find a view, measure and label ultrasound cines with a cinelabel server."
        parent.acknowledgementText = "For research. Not a medical device."


class CineLabelWidget(ScriptedLoadableModuleWidget):  # type: ignore[misc]
    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        logic = self.logic = Logic(slicer.mrmlScene, slicer.app.applicationLogic(), self.draw)
        self.shortcuts: list[Any] = []
        logic.rater = slicer.util.settingsValue("CineLabel/rater", "")
        self.address = field(slicer.util.settingsValue("CineLabel/address", "http://127.0.0.1:8000"), "Server")
        self.token, self.rater = field("", "Token, if the server has one"), field(logic.rater, "Rater: your name")
        self.token.setEchoMode(qt.QLineEdit.Password)  # and it is never saved
        self.task, self.map, self.view, self.clip = (qt.QComboBox() for _ in range(4))
        self.map.addItems(["No overlay", *MAPS])
        self.view.setEditable(True)
        self.status, self.answer, self.learning = paragraph(), paragraph(), paragraph()
        self.frame = qt.QSlider(qt.Qt.Horizontal)
        self.plot = slicer.qMRMLPlotView()
        self.plot.setMRMLScene(slicer.mrmlScene)
        self.plot_node: Any = None
        self.plot.setMinimumSize(200, 160)
        button = self._button
        self.play = button("Play", logic.play, "P")

        self.part, self.phase, self.plane = (qt.QComboBox() for _ in range(3))
        self.ahead = qt.QCheckBox("Measure ahead")
        self.ahead.setChecked(logic.ahead)
        self.length = qt.QDoubleSpinBox()
        self.length.setRange(0, 1000)
        self.length.setSuffix(" mm")
        self.values, self.study = RowList(self._follow), RowList(self._follow)

        self.scaling = row(
            button("Draw along the ruler", logic.draw_ruler),
            self.length,
            button("Set scale", lambda: logic.calibrate(self.length.property("value"))),
            button("Remove scale", lambda: logic.calibrate(None)),
        )
        self.measuring = column(
            row(button("Measure", logic.measure, "M"), self.map, button("Read the study", logic.read_study)),
            row(self.part, button("Draw", self._draw_part, "D"), self.phase, self.plane),
            row(
                button("Fill this frame", lambda: logic.drawings.fill(logic.stage.frame) if logic.drawings else None),
                button("Clear this frame", lambda: logic.drawings.clear(logic.stage.frame) if logic.drawings else None),
            ),
            self.scaling,
        )
        self.finding = column(
            row(self.view, button("Find", self._unless_edited(lambda: logic.find({"view": logic.view})))),
            row(
                button("Like this frame", self._unless_edited(lambda: logic.find({"query_frame": logic.stage.frame}))),
                button("Like a picture...", self._unless_edited(self._find_by_picture)),
            ),
            row(self.clip, button("Remove", lambda: logic.clips.drop(logic.chosen) if logic.clips else None)),
            row(
                *(button(f"{end.title()} here", self._marker(end), key) for end, key in (("start", ","), ("end", ".")))
            ),
        )
        self.working = column(
            row(self.play, self.frame),
            self.measuring,
            self.finding,
            self.values.widget,
            self.answer,
            self.plot,
            row(
                button("Accept", self._unless_mistyped(logic.submit), "A"),
                button("Save", self._unless_mistyped(lambda: logic.submit(stay=True))),
                button("Undo", logic.undo, "U"),
            ),
            row(
                button("Nothing to label", self._unless_edited(self._nothing), "X"),
                button("Skip", self._unless_edited(lambda: logic.submit("skip")), "S"),
            ),
            self.study.widget,
        )
        self.connected = column(
            row(self.task, self.rater),
            row(
                button("Back", self._unless_edited(logic.back), "B"),
                button("Next cine", self._unless_edited(logic.next), "N"),
                button("Send the open cine", self._send),
                self.ahead,
            ),
            self.working,
            row(self.learning, button("Train now", logic.train)),
        )
        server = row(self.address, self.token, button("Connect", self._connect))
        self.layout.addWidget(column(server, self.status, self.connected))
        self.layout.addStretch(1)

        self.rater.textChanged.connect(self._set_rater)
        self.task.currentTextChanged.connect(self._set_task)
        self.map.currentTextChanged.connect(lambda name: logic.show_map(name if name in MAPS else None))
        self.view.editTextChanged.connect(logic.set_view)
        self.clip.currentTextChanged.connect(lambda _: setattr(logic, "chosen", self.clip.property("currentIndex")))
        self.phase.currentTextChanged.connect(lambda name: logic.set_phase(None if name == NO_PHASE else name))
        self.plane.currentTextChanged.connect(self._set_plane)
        self.ahead.toggled.connect(lambda on: setattr(logic, "ahead", on))
        self.frame.valueChanged.connect(logic.go)
        self.timer = qt.QTimer()
        self.timer.setInterval(POLL_MILLISECONDS)
        self.timer.timeout.connect(self._tick)
        self.enter()
        self.draw()

    def enter(self) -> None:
        self.timer.start()
        for shortcut in self.shortcuts:
            shortcut.setEnabled(True)

    def exit(self) -> None:
        """Stop asking the server. The reply to a request that is under way is taken in on return."""
        self.timer.stop()
        for shortcut in self.shortcuts:
            shortcut.setEnabled(False)

    def cleanup(self) -> None:
        self.exit()

    def draw(self) -> None:
        logic = self.logic
        self.status.setText(logic.problem or (f"{logic.busy}..." if logic.busy else logic.notice))
        self.status.setStyleSheet("color: #d33" if logic.problem else "")
        self.connected.setVisible(logic.info is not None)
        self.working.setVisible(logic.open)
        self.measuring.setVisible(logic.drawings is not None)
        self.finding.setVisible(logic.clips is not None)
        for choice in (self.task, self.map, self.rater):
            choice.setEnabled(not logic.busy)
        self.answer.setText(wording.answer(logic))
        self.learning.setText(wording.learning(logic))
        self.play.setText("Stop (P)" if logic.playing else "Play (P)")
        fill(self.task, list(logic.tasks), logic.task)
        self.values.show(wording.rows(logic))
        self.study.show(wording.study_rows(logic))
        if logic.drawings and logic.open:
            views = logic.tasks[logic.task]["views"]
            fill(self.part, logic.drawings.parts, self.part.property("currentText"))
            fill(self.plane, [NO_VIEW, *views], logic.drawings.view or NO_VIEW)
            self.plane.setVisible(len(views) > 1)
            self.scaling.setVisible(not logic.cine["mm_per_px"] or bool(logic.cine["calibration"]))
        if logic.clips and logic.open:
            fill(self.view, logic.tasks[logic.task]["labels"], logic.view)
            clips = [*(f"Frames {start} to {end}" for start, end in logic.clips.spans()), "A new clip"]
            logic.chosen = min(logic.chosen, len(clips) - 1)
            fill(self.clip, clips, clips[logic.chosen])
        chart = logic.stage.node("plot chart")
        self.plot.setVisible(chart is not None)
        if chart:
            if self.plot_node is None or not slicer.mrmlScene.IsNodePresent(self.plot_node):
                self.plot.setMRMLPlotViewNode(node := slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotViewNode"))
                self.plot_node = node  # held until the widget has another, even if the scene closes
            self.plot_node.SetPlotChartNodeID(chart.GetID())

    def _tick(self) -> None:
        self.logic.poll()
        if self.logic.open:  # the frame also changes by the wheel, in the slice view
            self.frame.blockSignals(True)
            self.frame.setMaximum(self.logic.cine["frames"] - 1)
            self.frame.setValue(self.logic.stage.frame)
            self.frame.blockSignals(False)
            phase = self.logic.drawings.phase(self.logic.stage.frame) if self.logic.drawings else None
            fill(self.phase, [NO_PHASE, "ED", "ES"], phase or NO_PHASE)

    def _button(self, text: str, action: Callable[[], object], key: str = "") -> Any:
        button = qt.QPushButton(f"{text} ({key})" if key else text)
        button.clicked.connect(lambda: action())
        if key:
            shortcut = qt.QShortcut(slicer.util.mainWindow())
            shortcut.setKey(qt.QKeySequence(key))
            shortcut.setAutoRepeat(False)  # a held key must not accept cine after cine
            shortcut.activated.connect(lambda: button.click() if button.property("visible") else None)
            self.shortcuts.append(shortcut)
        return button

    def _marker(self, end: str) -> Callable[[], object]:
        logic = self.logic
        return lambda: logic.clips.move_end(logic.chosen, end, logic.stage.frame) if logic.clips else None

    def _unless_edited(self, action: Callable[[], object]) -> Callable[[], object]:
        question = "Your edit is not saved. Leave it behind?"
        return lambda: (not self.logic.edited or slicer.util.confirmOkCancelDisplay(question)) and action()

    def _unless_mistyped(self, action: Callable[[], object]) -> Callable[[], object]:
        def asking() -> object:
            logic = self.logic
            known = logic.tasks[logic.task]["labels"] if logic.clips else ()
            new = logic.clips and logic.view and logic.view.casefold() not in map(str.casefold, known)
            question = f"'{logic.view}' is not among the views so far. Save it as a new one?"
            return (not new or slicer.util.confirmOkCancelDisplay(question)) and action()

        return asking

    def _connect(self) -> None:
        qt.QSettings().setValue("CineLabel/address", self.address.property("text"))
        self.logic.connect(self.address.property("text"), self.token.property("text"))

    def _set_rater(self, name: str) -> None:
        self.logic.set_rater(name)
        qt.QSettings().setValue("CineLabel/rater", self.logic.rater)

    def _set_task(self, name: str) -> None:
        self._unless_edited(lambda: self.logic.set_task(name))()
        self.draw()

    def _set_plane(self, name: str) -> None:
        if self.logic.drawings:
            self.logic.drawings.set_view(None if name == NO_VIEW else name)

    def _draw_part(self) -> None:
        logic = self.logic
        if logic.drawings:
            logic.go(logic.stage.frame)  # stops playing
            logic.drawings.place(logic.stage.frame, self.part.property("currentText"))

    def _follow(self, chosen: wording.Row) -> None:
        logic = self.logic
        if logic.leads_away(chosen):
            self._unless_edited(lambda: logic.follow(chosen))()
        else:
            logic.follow(chosen)

    def _nothing(self) -> None:
        labelled = any(not (label["skip"] or label["nothing"]) for label in self.logic.mine())
        if not labelled or slicer.util.confirmOkCancelDisplay("This withdraws your labels of this cine. Go on?"):
            self.logic.submit("nothing")

    def _find_by_picture(self) -> None:
        if name := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), "A picture of the view"):
            self.logic.find({}, Path(name))

    def _send(self) -> None:
        layers = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
        volume = slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
        self._unless_edited(lambda: self.logic.send(volume, lambda uid: slicer.dicomDatabase.fileForInstance(uid)))()
