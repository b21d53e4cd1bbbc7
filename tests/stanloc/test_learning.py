"""Both profiles on the sweep phantom."""

import numpy as np
import pytest
from PIL import Image

from cinelabel import Cine, InputError, load_model, locate, measure, read_cine
from cinelabel.labels.label import ClipLabel, by_cine
from cinelabel.labels.tables import read_table
from cinelabel.models.tasks import Training, ViewTask
from cinelabel.phantoms.beat import beat_phantom
from cinelabel.phantoms.files import write_phantom, write_sweeps
from cinelabel.phantoms.sweep import sweep_phantom
from cinelabel.stanloc import metrics
from cinelabel.stanloc.metrics import temporal_iou
from cinelabel.stanloc.profile import PAPER
from cinelabel_trainers.augment import scanner
from cinelabel_trainers.stanloc import training

THROUGH = (-0.7, 3.7)


def sweep(seed=900, route=THROUGH, frames=50):
    made = sweep_phantom(seed, frames=frames, size=96, route=route, hardness=0.3)
    return made, Cine.from_array(made.frames, 30)


def overlap(result, span):
    return max((temporal_iou((clip.start, clip.end), span) for clip in result.clips), default=0)


@pytest.fixture(scope="module")
def model(sweep_model):
    return load_model(sweep_model)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return read_table(
        write_sweeps(tmp_path_factory.mktemp("unseen"), range(900, 912), frames=50, size=96, hardness=0.3)
    ).labels


def test_fast_finds_views_and_knows_absent_ones(model, unseen):
    found = metrics.figures(metrics.outcomes(model, by_cine(unseen)))
    assert found["mtiou"] > 50 and found["absent_recognised"] >= 0.7


def head_lengths(model, monkeypatch):
    """Fills with the number of frames that the head is given each time."""
    lengths, (encoder, head) = [], model.engine.runners
    spy = (encoder, lambda tokens, *rest: lengths.append(len(tokens)) or head(tokens, *rest))
    monkeypatch.setitem(vars(model.engine), "runners", spy)
    return lengths


def plain_sweeps(folder, seeds):
    """Two views that look nothing alike, at random places in speckle."""
    for seed in seeds:
        random = np.random.default_rng(seed)
        frames, starts = (
            random.integers(0, 120, (32, 64, 64), np.uint8),
            random.permutation([random.integers(1, 7), random.integers(17, 23)]),
        )
        shown = {"tract": beat_phantom(seed, frames=8, size=64), "chambers": sweep_phantom(seed, frames=8, size=64)}
        for made, start in zip(shown.values(), starts, strict=True):
            frames[start : start + 8] = made.frames
        path = write_phantom(frames, folder / f"{seed}.dcm")
        for view, start in zip(shown, starts.tolist(), strict=True):
            yield ClipLabel(path=path, patient=str(seed), view=view, span=(start, start + 7))


def test_the_paper_profile_learns_on_windows_of_one_length(tmp_path, monkeypatch):
    """Smaller than printed, to fit a test; its structure, losses and rule are the paper's. Chance scores about 15."""
    small = {"encoder": "resnet18.a1_in1k", "size": 64, "grid": 2, "channels": 32, "width": 32, "heads": 2}
    profile = PAPER.model_copy(update=small | {"temporal_layers": 2, "learning_rate": 2e-3, "window": 32})
    task = ViewTask(training=Training(steps=500))
    trained, loss = set(), training.crop_loss
    monkeypatch.setattr(training, "crop_loss", lambda *given: trained.add(given[2].tokens.shape[1]) or loss(*given))
    monkeypatch.setattr(scanner, "draw_motion", None)  # its pictures are never changed
    model = training.train_views("paper", task, list(plain_sweeps(tmp_path, range(12))), profile=profile)
    lengths = head_lengths(model, monkeypatch)
    assert metrics.figures(metrics.outcomes(model, by_cine(plain_sweeps(tmp_path, range(900, 910)))))["mtiou"] > 45
    result = locate(sweep()[1], model, view="tract")
    assert len(locate(sweep(frames=9)[1], model, view="tract").evidence.score) == 9
    assert trained == set(lengths) == {32}
    assert len(result.clips) == 1  # as printed, it answers even when the view is not there
    assert (sum(result.evidence.start), sum(result.evidence.end)) == pytest.approx((1, 1), abs=1e-3)


@pytest.mark.parametrize(("route", "frames"), [(THROUGH, 40), (THROUGH, 200), (THROUGH[::-1], 50)])
def test_any_rate_and_either_direction(model, route, frames):
    sweeps = [sweep(seed, route, frames) for seed in range(900, 906)]  # one sweep says little about so small a model
    asked = [(cine, view, span) for made, cine in sweeps for view, (span,) in made.clips.items()]
    assert np.mean([overlap(locate(cine, model, view=view), span) for cine, view, span in asked]) > 0.4


def test_each_return_to_a_view_is_a_clip_in_a_sweep_longer_than_the_window(model):
    made, cine = sweep(route=(0, 3, 0, 3, 0), frames=260)
    result = locate(cine, model, view="outflow")
    assert len(result.clips) == 4
    overlaps = [overlap(result, span) for span in made.clips["outflow"]]
    assert min(overlaps) > 0.1 and np.mean(overlaps) > 0.4
    assert [clip.score for clip in result.clips] == sorted((clip.score for clip in result.clips), reverse=True)
    assert all(clip.start <= clip.best_frame <= clip.end for clip in result.clips)


def test_an_example_decides_the_view_even_when_the_sweep_shows_only_others(model):
    other, query = sweep(901)
    frame = sum(other.clips["situs"][0]) // 2
    overlaps = []
    for made, cine in map(sweep, (900, *range(902, 909))):
        result = locate(cine, model, query=query, query_frame=frame)
        assert (result.view, result.untrained) == ("situs", False)
        assert result.clips == locate(cine, model, view="situs").clips
        overlaps.append(overlap(result, made.clips["situs"][0]))
    assert overlaps[0] > 0.5 and np.mean(overlaps) > 0.5
    assert locate(sweep(route=(1.6, 3.5))[1], model, query=query, query_frame=frame).status == "absent"


def test_a_frame_of_the_sweep_itself_finds_every_visit_to_its_view(model):
    made, cine = sweep(route=(-0.7, 1.7, -0.7), frames=70)
    visits = made.clips["situs"]
    result = locate(cine, model, query=cine, query_frame=sum(visits[0]) // 2)
    assert (result.view, result.untrained, result.score_kind) == ("situs", False, "probability")
    assert len(visits) == 2 and min(overlap(result, span) for span in visits) > 0.3


def test_an_untrained_query_and_a_folder_of_stills(model, tmp_path):
    beat, frames = beat_phantom(0, size=96).frames, sweep()[0].frames
    frames[20:30] = beat[5:15]
    (tmp_path / "Tract").mkdir()
    Image.fromarray(beat[0]).save(tmp_path / "Tract" / "a.png")
    cine = Cine.from_array(frames, 30)
    for result in (
        locate(cine, model, query=tmp_path / "Tract" / "a.png"),
        locate(cine, model.with_bank(tmp_path), view="tract"),
    ):
        assert result.untrained and "looks alone" in result.reason and overlap(result, (20, 29)) > 0.7
        assert result.score_kind == "similarity" and "(similarity" in result.summary()
    for other in (sweep()[1], Cine.from_array(beat_phantom(1, size=96).frames)):  # the last has that view too
        for result in (
            locate(other, model, query=tmp_path / "Tract" / "a.png"),
            locate(other, model.with_bank(tmp_path), view="tract"),
        ):
            assert (result.status, result.clips) == ("unknown", ()) and "cinelabel train" in result.reason
    with pytest.raises(InputError, match="knows four_chamber"):
        locate(cine, model, view="tract")


def test_features_are_cached_until_the_file_changes(model, tmp_path, monkeypatch):
    path, seen = write_phantom(sweep()[0].frames, tmp_path / "a.dcm"), []
    run, head = model.engine.runners
    monkeypatch.setitem(vars(model.engine), "runners", (lambda frames: seen.append(len(frames)) or run(frames), head))
    first, encoded = locate(path, model, view="situs"), sum(seen)
    assert locate(path, model, view="situs") == first and locate(path, model, view="outflow") != first
    assert sum(seen) == encoded > 0
    write_phantom(read_cine(path).frames[::-1], path)
    assert locate(path, model, view="situs") != first and sum(seen) > encoded


def test_the_head_never_spans_a_long_sweep(model, monkeypatch):
    tokens, lengths = np.tile(model.features(sweep()[1]).tokens, (200, 1, 1)), head_lengths(model, monkeypatch)
    clips, curves = model.search(tokens, "outflow")
    assert len(curves.score) == 10_000 and len(clips) >= 200 and max(lengths) <= 192


def test_find_then_measure_looks_inside_the_clips_only(model, beat_model):
    frames = np.concatenate([sweep()[0].frames, beat_phantom(900, size=96).frames])
    cine, measurer = Cine.from_array(frames, 30), load_model(beat_model)
    inside = {t for clip in locate(cine, model, view="situs").clips for t in range(clip.start, clip.end + 1)}
    result = measure(cine, measurer, view="situs", finder=model)
    assert {t for t, failed in enumerate(result.evidence.failed) if failed != "unseen"} == inside
    assert "situs" in measure(sweep(route=(2, 3))[1], measurer, view="situs", finder=model).reason
