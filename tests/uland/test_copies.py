"""The second look at a reported frame."""

from dataclasses import fields

import numpy as np
import pytest

from cinelabel import Cine, measure
from cinelabel.labels.tables import read_table
from cinelabel.measure import shapes
from cinelabel.uland import copies
from cinelabel.uland.copies import MOVES, second_look
from cinelabel.uland.track import Track


def look_at_bones(lengths):
    """A stand-in network that is sure of a bone of another length in each copy."""
    lengths = np.multiply(lengths, [1, *(move[1] for move in MOVES)])  # as each copy is zoomed
    borders = [shapes.resample(shapes.border("line", np.array([[10.0, 50], [10 + one, 50]]), 3)) for one in lengths]
    ones = np.ones((len(lengths), 1))
    columns = {"points": np.zeros((len(lengths), 0, 2)), "borders": np.array(borders)[:, None], "clean": ones > 0}
    return lambda frames: Track(**{field.name: ones for field in fields(Track)} | columns)


@pytest.mark.parametrize(("broken", "clean"), [(0, True), (2, True), (3, False), (4, False)])
def test_a_shape_is_unclear_where_the_copies_split_over_its_size(broken, clean):
    look = look_at_bones([80] * (7 - broken) + [45] * broken)
    track = second_look(look, np.zeros((100, 100), np.uint8), 6)
    assert track.clean.item() == np.isfinite(track.borders).all() == clean


def test_a_sweep_gives_no_value_from_a_frame_whose_copies_split(data, monkeypatch):
    label = read_table(data / "fetal_biometry" / "femur.csv").split("train")[0]
    sweep = Cine.from_array(np.repeat(label.open().frames[:], 6, 0), 30, (0.2, 0.2))
    assert measure(sweep, "starter:fetal_femur").status == "measured"
    monkeypatch.setattr(copies, "SAME_SIZE", 0)
    result = measure(sweep, "starter:fetal_femur")
    assert (result.status, result.measurements) == ("declined", {}) and result.reason
