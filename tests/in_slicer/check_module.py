"""Runs in Slicer's environment, from `tests/app/test_slicer.py`, against the real server."""

import importlib.util
import math
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import rig
import vtk
from rig import nodes, scene, settle
from served import ADDRESS, SETTING, STUDIES, TOKEN, get, listed, load, send, stored

import slicer
from CineLabelLib import wording


def test_next_cine_measure_move_a_point_and_submit(logic):
    logic.next()
    while not settle(logic) and (logic.result or {}).get("status") != "measured":
        logic.submit("skip")
    result, image = logic.result, logic.cine["id"]
    assert logic.stage.frame == result["frame"]
    logic.show_map("heatmap")
    settle(logic)
    count = scene.GetNumberOfNodes()
    logic.measure()
    assert not settle(logic) and scene.GetNumberOfNodes() == count

    (line,) = nodes("vtkMRMLMarkupsLineNode")
    mm_x, mm_y = logic.cine["mm_per_px"] or (1, 1)
    line.SetNthControlPointPosition(0, -20.3 * mm_x, -31.6 * mm_y, result["frame"] + 1)
    logic.submit()
    assert "different frames" in settle(logic) and line.GetName() == "length" and "Your" not in listed(logic)
    assert not stored(image)
    line.SetNthControlPointPosition(0, -20.3 * mm_x, -31.6 * mm_y, result["frame"])
    logic.submit()
    assert not settle(logic) and logic.cine["id"] != image
    (label,) = stored(image)
    assert (label["frame"], label["rater"], label["accepted"]) == (result["frame"], logic.rater, False)
    assert label["landmarks"]["anterior"] == pytest.approx((20.3, 31.6), abs=0.01)
    assert label["landmarks"]["posterior"] == pytest.approx(result["landmarks"]["posterior"], abs=0.01)


def test_a_held_out_cine_shows_no_prediction_until_it_is_labelled(logic):
    logic.next()
    while not settle(logic) and not logic.blind:
        assert "No cine" not in logic.notice
        logic.submit(None if logic.drawings.counted() else "skip")
    assert logic.blind and not logic.result and not nodes("vtkMRMLMarkupsNode") and "held out" in wording.answer(logic)
    image, logic.ahead = logic.cine["id"], True
    logic.send(load(STUDIES / logic.cine["file"]))
    assert not settle(logic) and logic.cine["id"] == image
    for ask in (logic.measure, logic.read_study, lambda: logic.show_map("heatmap")):
        ask()
        assert "held out" in settle(logic) and not logic.result and not logic.study.answer
    logic.drawings.place(0, "all landmarks")
    for point in ((20, 20), (30, 40)):
        rig.click(logic, *point)
    logic.submit()
    assert not settle(logic) and not logic.blind and "prediction_shown" not in stored(image)[-1]


def test_slicers_length_is_ours_on_pixels_that_are_not_square(logic):
    send(logic, "wide.dcm", "gap")
    assert logic.stage.node("volume").GetSpacing() == pytest.approx((0.8, 1, 1))
    logic.map = "heatmap"
    logic.measure()
    assert not settle(logic)
    (line,) = nodes("vtkMRMLMarkupsLineNode")
    ours = logic.result["measurements"]["length"]["value"]
    assert line.GetLineLengthWorld() == pytest.approx(ours, abs=0.01) and line.GetName() == f"length: {ours:.1f} mm"
    assert f"{ours:.1f} mm (90%" in listed(logic)
    assert_hot(logic.stage.node("map heatmap"), line)
    plotted = slicer.util.arrayFromTableColumn(logic.stage.node("plot table"), "confidence")
    assert list(plotted) == pytest.approx(logic.result["evidence"]["confidence"])
    rig.screenshot(SETTING["picture"])

    nodes("vtkMRMLMarkupsFiducialNode")[0].SetNthControlPointPosition(0, -8, -10, logic.result["frame"])
    settle(logic)
    moved = math.hypot(*np.subtract(logic.result["landmarks"]["posterior"], (10, 10)) * (0.8, 1))
    assert line.GetLineLengthWorld() == pytest.approx(moved, abs=0.01)
    assert f"Your length: {moved:.1f} mm" in listed(logic)


def assert_hot(heatmap, line):
    matrix = vtk.vtkMatrix4x4()
    heatmap.GetRASToIJKMatrix(matrix)
    for end in (0, 1):
        x, y, frame = np.rint(matrix.MultiplyDoublePoint((*line.GetNthControlPointPosition(end), 1))[:3]).astype(int)
        assert slicer.util.arrayFromVolume(heatmap)[frame, y, x] > 0.5


def test_a_stale_scale_shows_no_millimetres(logic):
    send(logic, "stale.dcm", "gap")
    logic.measure()
    settle(logic)
    (line,) = nodes("vtkMRMLMarkupsLineNode")
    assert line.GetName().endswith(" px") and "mm" not in line.GetPropertiesLabelText() + listed(logic)


def test_find_a_view_and_move_its_ends(logic):
    send(logic, "synthetic_sweep_200.dcm", "planes")
    for view in logic.tasks["planes"]["labels"]:
        logic.find({"view": view})
        if not settle(logic) and len(logic.result["clips"]) == 1:
            break
    (clip,) = logic.result["clips"]
    assert logic.clips.spans() == [(clip["start"], clip["end"])] and logic.stage.frame == clip["best_frame"]
    plotted = slicer.util.arrayFromTableColumn(logic.stage.node("plot table"), "probability")
    assert list(plotted) == pytest.approx(logic.result["evidence"]["score"])
    logic.play()
    seen, deadline = set(), time.monotonic() + 60
    while not {clip["start"], clip["end"]} <= seen and time.monotonic() < deadline:
        logic.poll()
        seen.add(logic.stage.frame)
    assert (min(seen), max(seen)) == (clip["start"], clip["end"])
    logic.clips.move_end(0, "start", clip["start"] + 1)
    (box,) = nodes("vtkMRMLMarkupsROINode")
    box.SetSize(np.subtract(box.GetSize(), (0, 0, 1)))  # as dragging its far face by one frame does
    box.SetCenter(np.subtract(box.GetCenter(), (0, 0, 0.5)))
    logic.submit()
    assert not settle(logic)
    (label,) = (one for one in stored(logic.cine["id"]) if one["task"] == "planes")
    assert (label["view"], label["start"], label["end"]) == (view, clip["start"] + 1, clip["end"] - 1)
    logic.set_view("other")
    assert not logic.clips.spans(), "another name moves no clip"
    logic.clips.move_end(0, "start", 2)
    logic.undo()
    logic.follow(*wording.rows(logic))
    assert not settle(logic) and (logic.view, logic.clips.spans()) == (view, [(label["start"], label["end"])])
    logic.find({}, STUDIES / "still.png")
    assert not settle(logic) and wording.answer(logic).startswith("The view is unknown") and not logic.clips.spans()


def test_a_silent_server_does_not_hold_slicer_up_and_a_failed_save_keeps_the_edit(logic):
    logic.set_task("fresh")
    logic.send(slicer.util.addVolumeFromArray(np.arange(3 * 40 * 50, dtype=np.int16).reshape(3, 40, 50) % 256))
    assert not settle(logic) and (logic.cine["frames"], logic.cine["mm_per_px"]) == (3, None)
    logic.drawings.place(0, "all landmarks")
    for index, x in enumerate((-5, -25)):
        nodes("vtkMRMLMarkupsFiducialNode")[0].SetNthControlPointPosition(index, x, -7, 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        logic.client.address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        logic.submit()
        for _ in range(20):
            logic.poll()
        assert logic.busy == "Saving"
    assert settle(logic).startswith("Not saved.") and logic.edited
    logic.client.address = ADDRESS
    logic.submit()
    assert not settle(logic) and stored(logic.cine["id"])[-1]["landmarks"] == {"near": [5, 7], "far": [25, 7]}


def test_the_widget_drives_the_logic(logic, monkeypatch):
    from CineLabel import CineLabelWidget

    widget = CineLabelWidget(rig.window)
    widget.setup()
    rig.window.show()

    def click(text):
        next(one for one in rig.window.findChildren(rig.QtWidgets.QPushButton) if one.text().startswith(text)).click()
        settle(widget.logic, rig.application.processEvents)
        return widget.status.text()

    widget.address.setText(ADDRESS)
    assert "needs its token" in click("Connect")
    widget.token.setText(TOKEN)
    click("Connect")
    assert "Type your name" in click("Next cine")
    widget.rater.setText("Grace")
    widget.ahead.setChecked(False)
    rig.view.set_background_volume_id(load(STUDIES / "synthetic_beat_203.dcm").GetID())
    click("Send the open cine")
    click("Measure")
    first = widget.values.widget.item(0)
    assert " mm (90%" in first.text() and widget.plot.node.GetPlotChartNode()
    widget.frame.setValue(widget.logic.result["frame"] ^ 1)
    widget.values.widget.itemClicked.emit(first)
    assert widget.logic.stage.frame == widget.logic.result["frame"]
    for frame, phase in ((3, "ED"), (13, "ES")):
        widget.logic.go(frame)
        widget.timer.timeout.emit()
        click("Fill this frame")
        widget.phase.setCurrentText(phase)
        assert click("Accept") == "Saved synthetic_beat_203.dcm."
    rig.window.grab().save(SETTING["picture"].replace(".png", "_widget.png"))
    labels = [one for one in stored(widget.logic.cine["id"]) if one["rater"] == "Grace"]
    assert [(one["frame"], one["phase"]) for one in labels] == [(3, "ED"), (13, "ES")]
    widget.task.setCurrentText("planes")
    widget.view.setCurrentText("first")
    for frame, end in ((4, "Start"), (9, "End")):
        widget.frame.setValue(frame)
        click(f"{end} here")
    assert widget.clip.currentText() == "Frames 4 to 9" and "cines are labelled" in widget.learning.text()

    asked = []
    monkeypatch.setattr("CineLabelLib.session.REFRESH_SECONDS", 0)
    monkeypatch.setattr(widget.logic.client, "info", lambda: asked.append(True) or widget.logic.info)
    widget.exit()
    rig.QtTest.QTest.qWait(200)
    assert not asked
    widget.enter()
    rig.until(lambda: asked, rig.application.processEvents)
    widget.cleanup()


def test_the_files_of_measure_markups_open_without_a_server(logic):
    folder = Path(SETTING["markups"])
    assert load(folder / "wide_volume.nrrd").GetSpacing() == pytest.approx((0.8, 1, 1))
    rig.app.app_logic.GetModuleLogic("Markups").LoadMarkups(str(folder / "wide.mrk.json"))
    (line,) = nodes("vtkMRMLMarkupsLineNode")
    assert line.GetMeasurement("length").GetValue() == pytest.approx(SETTING["length"], abs=0.01)
    assert_hot(load(folder / "wide_heatmap.nrrd"), line)
    assert all(
        load(folder / f"wide_{name}.nrrd").GetImageData().GetDimensions()[2] == 30
        for name in ("epistemic", "aleatoric")
    )


def test_the_stock_plugins_client_does_its_whole_round(logic, tmp_path):
    """Its own client, and the calls that the plugin makes on the scene with what comes back."""
    spec = importlib.util.spec_from_file_location("stock", SETTING["stock_client"])
    spec.loader.exec_module(stock := importlib.util.module_from_spec(spec))
    client = stock.MONAILabelClient(ADDRESS, str(tmp_path), "plugin user")
    assert client.auth_enabled()
    client.update_auth(client.auth_token("anyone", TOKEN))
    info, plugin = client.info(), {"result_extension": ".nrrd", "result_dtype": "uint8"}
    assert not info.get("config") and {model["type"] for model in info["models"].values()} == {
        "detection",
        "segmentation",
    }
    options = {
        key: value[0] if isinstance(value, list) else value
        for key, value in info["strategies"]["random"]["config"].items()
    }
    sample = client.next_sample("random", options)
    assert sample["name"].endswith(".nrrd")
    markups, segmentations = rig.app.app_logic.GetModuleLogic("Markups"), rig.app.segmentations_logic

    def open_sample(image):
        (tmp_path / image).write_bytes(get("datastore/image", image=image).content)
        volume, segments = load(tmp_path / image), scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        segments.CreateDefaultDisplayNodes()
        segments.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        for name in info["labels"]:
            segments.GetSegmentation().AddEmptySegment(name, name)
        return volume, segments

    def strings(names):
        array = vtk.vtkStringArray()
        for name in names:
            array.InsertNextValue(name)
        return array

    def segment(model, image, segments, **params):
        file, result = client.infer(model, image, plugin | params)
        labelmap = rig.app.volumes_logic.AddArchetypeVolume(file, "result", 1)
        names = result.get("label_names") or info["models"][model]["labels"]
        assert segmentations.ImportLabelmapToSegmentationNode(labelmap, segments, strings(names))
        return result

    def submit(image, volume, segments):
        labelmap, writer = (
            scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode"),
            slicer.vtkMRMLVolumeArchetypeStorageNode(),
        )
        present = segments.GetSegmentation().GetSegmentIDs()
        segmentations.ExportSegmentsToLabelmapNode(segments, strings(present), labelmap, volume)
        writer.SetFileName(str(tmp_path / "label.nii.gz"))
        writer.WriteData(labelmap)
        names = [{"name": name, "idx": index + 1} for index, name in enumerate(present)]
        client.save_label(image, writer.GetFileName(), params={"label_info": names})
        return [label for label in stored(image) if label["rater"] == "plugin user"]

    facts = get("datastore/image/info", image=sample["id"]).json()
    assert open_sample(sample["id"])[0].GetSpacing()[:2] == pytest.approx(facts["mm_per_px"] or (1, 1))
    assert load(Path(sample["path"])).GetSpacing()[:2] == pytest.approx(facts["mm_per_px"] or (1, 1))
    ids = {one["image"]["info"]["name"]: f"{id}.nrrd" for id, one in client.datastore()["objects"].items()}

    file, result = client.infer("gap", ids["wide.dcm"], dict(plugin))
    markups.LoadMarkups(file)
    (line,) = nodes("vtkMRMLMarkupsLineNode")
    assert line.GetMeasurement("length").GetValue() == pytest.approx(
        result["measurements"]["length"]["value"], abs=0.01
    )
    with pytest.raises(stock.MONAILabelClientException) as refusal:
        client.save_label(ids["wide.dcm"], file)
    assert "submits boxes only" in refusal.value.msg
    markups.LoadMarkups(client.infer("gap", ids["still.png"], dict(plugin))[0])
    markups.LoadMarkups(
        client.infer("planes", ids["still.png"], plugin | {"view": info["models"]["planes"]["labels"][0]})[0]
    )
    assert [node.GetName().split(".")[0] for node in nodes("vtkMRMLMarkupsFiducialNode")][-2:] == ["Declined", "Absent"]

    for name in ("wide.dcm", "synthetic_beat_202.dcm"):
        volume, segments = open_sample(ids[name])
        segment("gap_uncertainty", ids[name], segments)
        assert segments.GetSegmentation().GetSegment("heatmap").GetRepresentation("Binary labelmap").GetScalarRange()[1]
        dots = np.zeros(slicer.util.arrayFromVolume(volume).shape, np.uint8)
        dots[7, 19:22, 29:32], dots[7, 39:42, 34:37] = 1, 2
        painted = rig.app.volumes_logic.CreateAndAddLabelVolume(scene, volume, "dots")
        slicer.util.updateVolumeFromArray(painted, dots)
        segmentations.ImportLabelmapToSegmentationNode(painted, segments, strings(["anterior", "posterior"]))
        with pytest.raises(stock.MONAILabelClientException) as refusal:
            submit(ids[name], volume, segments)
        assert "may hide" in refusal.value.msg
        for doubt in info["models"]["gap_uncertainty"]["labels"]:
            segments.RemoveSegment(doubt)
        (label,) = submit(ids[name], volume, segments)
        assert (label["task"], label["frame"], label["landmarks"]) == (
            "gap",
            7,
            {"anterior": [30, 20], "posterior": [35, 40]},
        )

    sweep = ids["synthetic_sweep_200.dcm"]
    volume, segments = open_sample(sweep)
    view = next(v for v in info["models"]["planes"]["labels"] if client.infer("planes", sweep, {"view": v})[1]["clips"])
    clips = segment("planes", sweep, segments, view=view)["clips"]
    labels = submit(sweep, volume, segments)
    assert [(one["view"], one["start"], one["end"]) for one in labels] == sorted(
        (view, c["start"], c["end"]) for c in clips
    )

    client.train_start("gap", {"minutes": 1.0})
    while client.train_status(False)["status"] in ("SUBMITTED", "RUNNING"):
        stats = next(iter(client.info()["train_stats"].values()))
        assert 0 <= stats["epoch"] <= stats["total_epochs"]
        time.sleep(0.5)
    assert client.train_status(False)["status"] == "DONE"
