"""What a released version stored must open in every later one. Never edit the samples; add a folder per new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from cinelabel import load_model, locate, measure
from cinelabel.labels.label import ClipLabel
from cinelabel.labels.tables import read_table
from cinelabel.models.tasks import Training, ViewTask
from cinelabel.stanloc.network import StanLoc
from cinelabel.study.config import read_config
from cinelabel.study.loading import read_card
from cinelabel.study.versions import Versions
from cinelabel.uland.network import BayesianUNet
from cinelabel_app.store.calibration import Calibrations
from cinelabel_app.store.log import LabelLog
from cinelabel_app.store.sides import Sides
from cinelabel_app.store.workspace import Workspace
from cinelabel_trainers.splits import Split
from cinelabel_trainers.stanloc.training import train_views
from helpers import ROOT

STORED = ROOT / "tests" / "stored" / "format-1"
# An app folder and its studies as release 0.2.0 left them, and what it answered. The cines are synthetic phantoms;
# most of the labelled ones have been deleted to save space, and their labels kept.
SITE = STORED / "site"
ANSWERS = json.loads((SITE / "answers.json").read_text())


@pytest.fixture
def site(tmp_path):
    folder = shutil.copytree(SITE, tmp_path / "site")
    workspace = Workspace(folder / "app", folder / "studies")
    workspace.catalogue.scan()
    return workspace


def test_labels_config_and_model_state():
    points, clip = LabelLog([STORED]).history("0123456789abcdef0123")
    assert (points.frame, points.points, points.mm_per_px) == (3, {"anterior": (10.5, 10)}, (0.5, 0.4))
    assert (clip.view, clip.span) == ("femur", (1, 4))
    assert read_config(STORED / "cinelabel.toml")["fetal_mitral"].finder == "heart_sweep"
    assert Versions(STORED, "gap", ViewTask()).live_folder().name == "gap-0a1b2c3d"


def test_a_label_with_shapes_a_calibration_line_and_a_patients_side():
    stores, image = [STORED.with_name("format-2")], "0123456789abcdef0123"
    (label,) = LabelLog(stores).history(image)
    assert (label.kinds, label.figures["lv"][1]) == ({"apex": "point", "lv": "outline"}, (80, 100))
    assert (label.phase, label.view, label.accepted_shapes, label.prediction_shown) == ("ED", "a4c", ("apex",), True)
    assert Calibrations(stores).current(image).mm_per_px == (0.5, 0.5)
    assert Sides(stores).of("heart") == {label.patient: False}


@pytest.mark.parametrize("name", ["mitral_annulus", "find_view"])
def test_a_card_still_describes_the_same_tensors(name):
    card = read_card(STORED / name)
    if card.method == "uland":
        weights = BayesianUNet(card.profile, len(card.task.landmarks), gated=card.gated).state_dict()
    else:
        weights = StanLoc(card.profile, len(card.views), len(card.bank)).state_dict()
    stored = json.loads((STORED / name / "tensors.json").read_text())
    used = {key: shape for key, shape in stored.items() if not key.startswith("pattern_")}  # ignored on loading
    assert {key: list(value.shape) for key, value in weights.items()} == used


def test_renamed_fields_keep_their_stored_keys(site):
    stored = json.loads((site.app / "model" / "gap" / "state.json").read_text())
    state = site.versions["gap"].update(lambda _: {})
    assert state.labels_digest == stored["lessons"] != ""
    assert json.loads((site.app / "model" / "gap" / "state.json").read_text()) == stored
    assert site.versions["gap"].live_card().profile.frame_logits


def test_a_site_opens_whole(site):
    assert not site.log.damaged and len(site.catalogue.items) == 8
    for task, ids in ANSWERS["labels"].items():
        assert sorted(record.id for own in site.log.current(task).values() for record in own) == ids
        assert site.versions[task].live_card().version == ANSWERS["live"][task]
        assert all(label.open() for label in site.labels(task))
    assert (len(site.labels("gap")), len(site.labels("planes"))) == (4, 8)


@pytest.mark.parametrize("file", ANSWERS["measured"])
def test_a_stored_model_gives_the_same_lengths(site, file):
    old, folder = ANSWERS["measured"][file], site.app / "model" / "gap" / ANSWERS["live"]["gap"]
    for model in (site.versions["gap"].live(), load_model(folder)):
        new = measure(site.studies / file, model).model_dump(mode="json")
        assert (new["status"], new["model"], new["draft"]) == (old["status"], old["model"], old["draft"])
        for name, length in old["measurements"].items():
            assert new["measurements"][name]["unit"] == length["unit"] == "mm"
            assert new["measurements"][name]["value"] == pytest.approx(length["value"], abs=0.15)


@pytest.mark.parametrize("file", ANSWERS["located"])
def test_a_stored_model_finds_the_same_clips(site, file):
    for view, old in ANSWERS["located"][file].items():
        new = locate(site.studies / file, site.versions["planes"].live(), view=view)
        assert [[clip.start, clip.end] for clip in new.clips] == old["clips"]
        assert np.allclose(new.evidence.score, old["score"], atol=0.02)


def test_a_stored_finder_that_regressed_positions_trains_on_in_bins(site, sweep_table):
    old = site.versions["planes"].live()
    new = train_views("planes", ViewTask(training=Training(steps=5)), read_table(sweep_table).labels, parent=old)
    assert (new.card.format, new.views) == (3, old.views)
    assert [len(one.weights["frames.locator.bias"]) for one in (old, new)] == [1, 23]


def test_a_stored_split_is_kept_under_keyed_names(site):
    for task, held_out in ANSWERS["held_out"].items():
        records = [record for own in site.log.current(task).values() for record in own]
        labels = [ClipLabel(path=Path(), patient=record.patient, view="v", span=(0, 1)) for record in records]
        old = Split.of(site.versions[task].live_card().data)
        new = old.extended(labels)
        assert sorted(r.id for r, label in zip(records, labels, strict=True) if new.holds_out(label)) == held_out
        assert (len(new.trained_on), len(new.held_out)) == (len(old.trained_on), len(old.held_out))
        assert not any(key in keyed for key in old.trained_on | old.held_out for keyed in new.trained_on | new.held_out)
        assert not any("Phantom" in record.patient for record in records)
