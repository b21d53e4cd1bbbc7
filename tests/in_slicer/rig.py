"""Slicer's real scene, logics and slice view. What only the desktop program has is stood in for, on PySide."""

import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

os.environ["QT_QPA_PLATFORM"] = "offscreen"
sys.path.insert(0, str(Path(__file__).parents[2] / "apps" / "slicer"))

import slicer.util
import vtk
from PySide6 import QtCore, QtGui, QtWidgets
from trame_slicer.core import SlicerApp
from trame_slicer.views import SliceView

import slicer

application = QtWidgets.QApplication([])
app = SlicerApp()
scene = slicer.mrmlScene = app.scene
view = SliceView(scene, app.app_logic, "Red")
view.render_window().SetOffScreenRendering(1)
view.update_size(720, 600)
view.interactor().InvokeEvent(vtk.vtkCommand.WindowResizeEvent)
window = QtWidgets.QWidget()
QtWidgets.QVBoxLayout(window)


class PlotView(QtWidgets.QWidget):
    def setMRMLScene(self, scene):
        pass

    def setMRMLPlotViewNode(self, node):
        self.node = node


class Widget:
    def __init__(self, parent):
        self.layout = parent.layout()

    def setup(self):
        pass


qt = {name: getattr(module, name) for module in (QtCore, QtGui, QtWidgets) for name in dir(module) if name[0] == "Q"}
sys.modules["qt"] = SimpleNamespace(**qt | {"QSettings": lambda: SimpleNamespace(setValue=lambda *_: None)})
sys.modules["slicer.ScriptedLoadableModule"] = SimpleNamespace(
    ScriptedLoadableModule=object, ScriptedLoadableModuleWidget=Widget
)
slicer.qMRMLPlotView, slicer.app = PlotView, SimpleNamespace(applicationLogic=lambda: app.app_logic)
slicer.util.mainWindow, slicer.util.settingsValue = lambda: window, lambda key, default: default


def settle(logic, step=None):
    deadline = time.monotonic() + 120
    while logic.busy:
        assert time.monotonic() < deadline
        (step or logic.poll)()
    return logic.problem


def nodes(kind):
    return [scene.GetNthNodeByClass(n, kind) for n in range(scene.GetNumberOfNodesByClass(kind))]


def screenshot(path):
    view.render_window().Render()
    grab, writer = vtk.vtkWindowToImageFilter(), vtk.vtkPNGWriter()
    grab.SetInput(view.render_window())
    grab.ReadFrontBufferOff()
    writer.SetFileName(str(path))
    writer.SetInputConnection(grab.GetOutputPort())
    writer.Write()
