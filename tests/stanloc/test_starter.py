"""The starter that finds views, on real pictures."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageOps

from cinelabel import Cine, load_model, locate, read_cine
from cinelabel.cine.read import find_cines
from cinelabel.labels.label import by_cine
from cinelabel.stanloc import metrics
from cinelabel_trainers.starters.composed import compose, compose_sparse, read_stills
from cinelabel_trainers.starters.other_organs import taught_files
from helpers import ROOT, splice

FORMAT_1 = ROOT / "tests" / "stored" / "format-1" / "starters" / "find_view"


@pytest.fixture(scope="module")
def starter():
    return load_model("starter:find_view")


def test_composed_sweeps_asked_with_another_patients_still(starter, data, tmp_path):
    labels = compose(read_stills(data, "val"), 40, tmp_path, 7)
    assert metrics.figures(metrics.outcomes(starter, by_cine(labels)))["mtiou"] >= 77


def test_a_query_whose_plane_is_a_close_call_says_so(starter, data):
    heads = [read_cine(still.path) for still in read_stills(data, "train") if still.view == "trans_thalamic"][:40]
    femur = read_cine(next(still.path for still in read_stills(data, "train") if still.view == "femur"))
    assert starter.locate(femur, query=femur).reason is None
    hc18 = map(read_cine, sorted((data / "hc18" / "images").iterdir())[::20])
    doubts = [starter.locate(femur, query=head).reason for head in hc18]
    assert any("taken for trans_thalamic, but may show trans_ventricular" in one for one in doubts)
    assert np.mean(["may show" in starter.locate(femur, query=head).reason for head in heads]) < 0.2


def test_a_brief_plane_is_found_among_other_organs(starter, data, tmp_path):
    labels = compose_sparse(read_stills(data, "val"), 12, tmp_path, 7)
    body = [replace(label, query=None) for label in labels if not label.view.startswith("trans")]
    assert metrics.figures(metrics.outcomes(starter, by_cine(body)))["best_frame_inside"] >= 0.8


def test_a_fetal_plane_is_seldom_found_in_adult_hearts_veins_and_lungs(starter, data):
    paths = [path for folder in ("echo_study", "lung", "camus/cines", "dicom") for path in find_cines(data / folder)]
    cines = [read_cine(path) for path in paths if path not in taught_files(data)]
    found = [bool(starter.locate(cine, view=view).clips) for cine in cines for view in starter.views]
    assert len(found) > 150 and np.mean(found) <= 0.02


def test_an_untaught_view_of_another_patient_is_unknown(starter, data):
    cine = read_cine(data / "camus" / "cines" / "patient0001_4CH.dcm")
    for still in sorted((data / "camus" / "stills_4ch").glob("*.jpg"))[-10:]:
        result = starter.locate(cine, query=read_cine(still))
        assert (result.status, result.view, result.clips) == ("unknown", None, ())


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_query_finds_nothing(starter, level):
    blank = Cine.from_array(np.full((1, 240, 320), level, np.uint8))
    for cine in (read_cine(pydicom.examples.get_path("ybr_color")), blank):
        assert starter.locate(cine, query=blank).status == "unknown"


@pytest.mark.parametrize(
    ("host", "guest"),
    [
        ("dicom/toshiba_jpeg_cine.dcm", "dicom/hp_jpeg_cine_nonsquare.dcm"),
        ("dicom/hp_jpeg_cine_nonsquare.dcm", "dicom/sonosite_jpeg_cine_stale_region.dcm"),
        ("camus/cines/patient0500_2CH.dcm", "camus/cines/patient0001_4CH.dcm"),
        ("lung/Vir_whitelung_h1n1.mp4", "lung/Reg_pat2Image_134441.mp4"),
        ("lung/Vir_prospective_file1.mp4", "dicom/toshiba_jpeg_cine.dcm"),
    ],
)
def test_a_frame_finds_its_own_cine_spliced_into_another(data, host, guest):
    frames, query = splice(data / host, data / guest, 8, 15)
    result = locate(Cine.from_array(frames, 30), query=Cine.from_array(query[None]))
    assert metrics.temporal_iou((result.clips[0].start, result.clips[0].end), (8, 22)) > 0.7


def test_the_first_locate_on_a_machine_never_imports_pytorch(tmp_path):
    code = "import sys, cinelabel; cinelabel.locate(sys.argv[1], view='femur'); print('torch' in sys.modules)"
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", code, pydicom.examples.get_path("ybr_color")]
    assert subprocess.check_output(command, env=env).strip() == b"False"


def test_the_starter_of_format_1_answers_as_it_did(data):
    model, old = load_model(FORMAT_1), json.loads((FORMAT_1 / "answers.json").read_text())
    stills = [ImageOps.pad(Image.open(data / "fetal_planes" / name).convert("L"), (224, 160)) for name in old["stills"]]
    cine = Cine.from_array(np.repeat(stills, 4, 0), 30)
    asked = [({"view": view}, answer) for view, answer in old["by_name"].items()]
    asked += [({"query": data / "fetal_planes" / name}, answer) for name, answer in old["by_example"].items()]
    for question, answer in asked:
        new = locate(cine, model, **question)
        assert (new.model, new.view) == (old["model"], answer["view"])
        assert [[clip.start, clip.end] for clip in new.clips] == answer["clips"]
        assert new.evidence.score == pytest.approx(answer["score"], abs=0.01)
