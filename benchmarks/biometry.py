"""The fetal starters on the `val` stills, on sweeps composed from them, and on what they must decline."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageFilter

from cinelabel.base.errors import InputError
from cinelabel.cine.cine import Cine
from cinelabel.cine.read import read_cine
from cinelabel.labels.label import LandmarkLabel
from cinelabel.measure.statistics import Figures, mean
from cinelabel.study import entry
from cinelabel.uland import metrics
from cinelabel.uland.comparison import compare
from cinelabel.uland.model import LandmarkModel
from cinelabel_trainers.starters.composed import BRAIN, Still, read_stills
from common import DATA, landmark_labels, report

TABLES = {
    "head": ("hc18/labels.csv", "fetal_biometry/head.csv"),
    "abdomen": ("fetal_biometry/abdomen.csv",),
    "femur": ("fetal_biometry/femur.csv",),
}
FRAMES, GOOD, SHOULDER = 100, 8, 4


def sweep(label: LandmarkLabel, others: Sequence[Still], random: np.random.Generator) -> tuple[Cine, range]:
    """A composed sweep, and its good frames. To each side of them the anatomy shrinks, blurs and fades into others."""
    still = label.open()
    plane = Image.fromarray(still.frames[0])
    count = FRAMES // 5
    scenes = [
        Image.open(others[n].path).convert("L").resize(plane.size) for n in random.integers(len(others), size=count)
    ]
    start = int(random.integers(SHOULDER, FRAMES - GOOD - SHOULDER))
    frames = []
    for frame, (angle, x, y) in enumerate(random.normal(0, (0.5, 1, 1), (FRAMES, 3)).cumsum(0) / 2):
        picture, off = scenes[frame * count // FRAMES], max(0, start - frame, frame - start - GOOD + 1)
        if off <= SHOULDER:
            size = np.rint(np.multiply(plane.size, 1 - 0.04 * off)).astype(int)
            cut = Image.new("L", plane.size)
            cut.paste(plane.resize(tuple(size)), tuple((plane.size - size) // 2))
            picture = Image.blend(cut.filter(ImageFilter.GaussianBlur(off / 2)), picture, 0.1 * off)
        frames.append(np.asarray(picture.rotate(angle, Image.Resampling.BILINEAR, translate=(x, y))))
    return Cine.from_array(np.stack(frames), 30, still.mm_per_px), range(start, start + GOOD)


def on_sweeps(model: LandmarkModel, labels: Sequence[LandmarkLabel], others: Sequence[Still]) -> Figures:
    random, errors, on_plane, looked_at = np.random.default_rng(0), [], [], []
    for label in labels:
        cine, good = sweep(label, others, random)
        reading, truth = model.read(cine), compare(model.read(label.open(), closer=False), [label])[0].truth
        assert truth
        looked_at.append(reading.track.seen.mean())
        for quantity in list(reading.measurement.measurements.values())[:1]:
            errors.append(100 * abs(quantity.value / truth - 1))
            on_plane.append(quantity.frame in good)
    figures = {"sweeps": len(labels), "measured": len(errors) / len(labels), "on_a_good_frame": mean(on_plane)}
    return figures | {"median_error_%": float(np.median(errors)), "worst_%": max(errors), "looked_at": mean(looked_at)}


def strangers() -> Iterator[Cine]:
    """Real cines and stills of adult hearts, vessels and lungs, none of which the starters learnt from."""
    for pattern in ("echo_study/*.dcm", "dicom/*.dcm", "lung/*.mp4"):
        for path in sorted(DATA.glob(pattern)):
            with suppress(InputError):
                yield read_cine(path)


def main(only: str | None = None, starter: str | None = None, sweeps: int = 20) -> None:
    """`--only head --starter hc18_head` measures one view with another starter."""
    for view in [only] if only else TABLES:
        model = entry.measurer(f"starter:{starter or 'fetal_' + view}")
        others = [one for one in read_stills(DATA, "val") if one.view not in (view, "other", *BRAIN * (view == "head"))]
        for table in TABLES[view]:
            labels = landmark_labels(DATA / table, "val")
            outcomes = metrics.outcomes_of((model.read(label.open()), [label]) for label in labels)
            for name in model.task.definitions:
                report(f"{table}, {name}", metrics.figures([one for one in outcomes if one.length == name]))
            spread = labels[:: max(1, len(labels) // sweeps)][:sweeps]
            report(f"{table}, composed sweeps", on_sweeps(model, spread, others))
        drawn = {label.path.name for table in TABLES[view] for label in landmark_labels(DATA / table, "val")}
        unmarked = [one.path for one in read_stills(DATA, "val") if one.view == view and one.path.name not in drawn]
        for name, cines in (
            ("stills without calipers", map(read_cine, unmarked)),
            ("other planes", (read_cine(one.path) for one in others)),
            ("no fetus", strangers()),
        ):
            found = {Path(cine.path or "").name: bool(model.read(cine).measurement.measurements) for cine in cines}
            report(f"{view}, {name}", {"files": len(found), "measured": [file for file in found if found[file]]})


if __name__ == "__main__":
    typer.run(main)
