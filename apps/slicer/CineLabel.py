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
from CineLabelLib.logic import Logic
from CineLabelLib.stage import MAPS

POLL_MILLISECONDS = 15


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
        self.address = _field(slicer.util.settingsValue("CineLabel/address", "http://127.0.0.1:8000"), "Server")
        self.token, self.rater = _field("", "Token, if the server has one"), _field(logic.rater, "Rater: your name")
        self.token.setEchoMode(qt.QLineEdit.Password)  # and it is never saved
        self.task, self.map, self.view, self.clip = (qt.QComboBox() for _ in range(4))
        self.map.addItems(["No overlay", *MAPS])
        self.view.setEditable(True)
        self.status, self.answer, self.learning = _text(), _text(), _text()
        self.frame = qt.QSlider(qt.Qt.Horizontal)
        self.plot = slicer.qMRMLPlotView()
        self.plot.setMRMLScene(slicer.mrmlScene)
        self.plot_node: Any = None
        self.plot.setMinimumSize(200, 160)
        button = self._button
        self.play = button("Play", logic.play, "P")

        self.measuring = _column(
            _row(button("Measure", logic.measure, "M"), self.map),
            _row(
                button("Place missing points", lambda: logic.landmarks.place() if logic.landmarks else None),
                button(
                    "Move points here", lambda: logic.landmarks.carry(logic.stage.frame) if logic.landmarks else None
                ),
            ),
        )
        self.finding = _column(
            _row(self.view, button("Find", lambda: logic.find({"view": logic.view}))),
            _row(
                button("Like this frame", lambda: logic.find({"query_frame": logic.stage.frame})),
                button("Like a picture...", self._find_by_picture),
            ),
            _row(self.clip, button("Remove", lambda: logic.clips.drop(logic.chosen) if logic.clips else None)),
            _row(
                *(button(f"{end.title()} here", self._marker(end), key) for end, key in (("start", ","), ("end", ".")))
            ),
        )
        self.working = _column(
            _row(self.play, self.frame),
            self.measuring,
            self.finding,
            self.answer,
            self.plot,
            _row(
                button("Accept", logic.submit, "A"),
                button("Nothing to label", lambda: logic.submit("nothing"), "X"),
                button("Skip", lambda: logic.submit("skip"), "S"),
            ),
        )
        self.connected = _column(
            _row(self.task, self.rater),
            _row(button("Next cine", self._unless_edited(logic.next), "N"), button("Send the open cine", self._send)),
            self.working,
            _row(self.learning, button("Train now", logic.train)),
        )
        server = _row(self.address, self.token, button("Connect", self._connect))
        self.layout.addWidget(_column(server, self.status, self.connected))
        self.layout.addStretch(1)

        self.rater.textChanged.connect(self._set_rater)
        self.task.currentTextChanged.connect(self._set_task)
        self.map.currentTextChanged.connect(lambda name: logic.show_map(name if name in MAPS else None))
        self.view.editTextChanged.connect(lambda name: setattr(logic, "view", name.strip()))
        self.clip.currentTextChanged.connect(lambda _: setattr(logic, "chosen", self.clip.property("currentIndex")))
        self.frame.valueChanged.connect(logic.go)
        self.timer = qt.QTimer()
        self.timer.setInterval(POLL_MILLISECONDS)
        self.timer.timeout.connect(self._tick)
        self.timer.start()
        self.draw()

    def enter(self) -> None:
        for shortcut in self.shortcuts:
            shortcut.setEnabled(True)

    def exit(self) -> None:
        for shortcut in self.shortcuts:
            shortcut.setEnabled(False)

    def cleanup(self) -> None:
        self.exit()
        self.timer.stop()

    def draw(self) -> None:
        logic = self.logic
        self.status.setText(logic.problem or (f"{logic.busy}..." if logic.busy else logic.notice))
        self.status.setStyleSheet("color: #d33" if logic.problem else "")
        self.connected.setVisible(logic.info is not None)
        self.working.setVisible(logic.open)
        self.measuring.setVisible(logic.landmarks is not None)
        self.finding.setVisible(logic.clips is not None)
        for choice in (self.task, self.map):
            choice.setEnabled(not logic.busy)
        self.answer.setText(wording.answer(logic))
        self.learning.setText(wording.learning(logic))
        self.play.setText("Stop (P)" if logic.playing else "Play (P)")
        _fill(self.task, list(logic.tasks), logic.task)
        if logic.clips and logic.open:
            _fill(self.view, logic.tasks[logic.task]["labels"], logic.view)
            clips = [*(f"Frames {start} to {end}" for start, end in logic.clips.spans()), "A new clip"]
            logic.chosen = min(logic.chosen, len(clips) - 1)
            _fill(self.clip, clips, clips[logic.chosen])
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

    def _connect(self) -> None:
        qt.QSettings().setValue("CineLabel/address", self.address.property("text"))
        self.logic.connect(self.address.property("text"), self.token.property("text"))

    def _set_rater(self, name: str) -> None:
        self.logic.rater = name.strip()
        qt.QSettings().setValue("CineLabel/rater", self.logic.rater)

    def _set_task(self, name: str) -> None:
        self._unless_edited(lambda: self.logic.set_task(name))()
        self.draw()

    def _find_by_picture(self) -> None:
        if name := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), "A picture of the view"):
            self.logic.find({}, Path(name))

    def _send(self) -> None:
        layers = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
        volume = slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
        uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split() if volume else []
        file = slicer.dicomDatabase.fileForInstance(uids[0]) if len(set(uids)) == 1 else ""
        self._unless_edited(lambda: self.logic.send(volume, Path(file) if file else None))()


def _field(text: str, hint: str) -> Any:
    field = qt.QLineEdit(text)
    field.setPlaceholderText(hint)
    return field


def _text() -> Any:
    label = qt.QLabel()
    label.setTextFormat(qt.Qt.PlainText)  # a file's name stays text
    label.setWordWrap(True)
    return label


def _row(*parts: Any) -> Any:
    return _holder(qt.QHBoxLayout, parts)


def _column(*parts: Any) -> Any:
    return _holder(qt.QVBoxLayout, parts)


def _holder(kind: Any, parts: tuple[Any, ...]) -> Any:
    holder = qt.QWidget()
    layout = kind(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        layout.addWidget(part)
    return holder


def _fill(choice: Any, items: list[str], current: str) -> None:
    """Only what differs is touched, so that an open list stays open and typing goes on."""
    choice.blockSignals(True)
    if [choice.itemText(index) for index in range(choice.property("count"))] != items:
        choice.clear()
        choice.addItems(items)
    if choice.property("currentText").strip() != current:
        choice.setCurrentText(current)
    choice.blockSignals(False)
