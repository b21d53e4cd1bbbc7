"""The fetal starters, from the train splits of three sets of stills.

`hc18_head` learns from CC BY data alone: HC18's ellipses, and FETAL_PLANES_DB's pictures without their calipers.
`fetal_head` continues from it with those calipers, which allow non-commercial use only.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from cinelabel.labels.label import LandmarkLabel
from cinelabel.labels.tables import read_table
from cinelabel.measure.shapes import as_points
from cinelabel.models.tasks import LandmarkTask, Training
from cinelabel.study.loading import open_folder
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.profile import FAST
from cinelabel_trainers.optimise import Progress
from cinelabel_trainers.splits import Split
from cinelabel_trainers.starters.averaging import between
from cinelabel_trainers.starters.composed import BODY, BRAIN, read_stills
from cinelabel_trainers.starters.left_heart import camus
from cinelabel_trainers.starters.legs import harder_femurs
from cinelabel_trainers.starters.off_plane import off_plane
from cinelabel_trainers.starters.publishing import published
from cinelabel_trainers.starters.view_head import with_warier_view
from cinelabel_trainers.uland.calibration import calibrate
from cinelabel_trainers.uland.training import train_landmarks


def _task(view: str, kind: str, training: Training, **measurements: tuple[str, str, str]) -> LandmarkTask:
    """One shape in one view. Each measurement is a formula, a DICOM code and a meaning."""
    return LandmarkTask.model_validate(
        {
            "description": f"The fetal {view}, on a still or in the best plane of a sweep",
            "views": (view,),
            "shapes": {view: kind},
            "measurements": {
                name: {"formula": formula, "of": view, "at": "best", "code": f"LN.{code}", "stands_for": meaning}
                for name, (formula, code, meaning) in measurements.items()
            },
            "training": training,
        }
    )


HEAD = _task(
    "head",
    "ellipse",
    Training(steps=4300, keep=0.98),
    hc=("perimeter", "HeadCircumference", "the head circumference, round the outside of the skull"),
    bpd=("short_axis", "BiparietalDiameter", "the biparietal diameter, outer to outer"),
    ofd=("long_axis", "OccipitalFrontalDiameter", "the occipitofrontal diameter, outer to outer"),
)
ABDOMEN = _task(
    "abdomen",
    "ellipse",
    Training(steps=3300, keep=0.95),
    ac=("perimeter", "AbdominalCircumference", "the abdominal circumference"),
)
FEMUR = _task("femur", "line", Training(steps=2000, keep=0.95), fl=("length", "FemurLength", "the femur's length"))
FIRST_HEAD_STEPS = 2500
PROFILE = FAST.model_copy(update={"size": 220, "bend": 0.015})
NEW_SHARE = 0.6  # the other hospital's calipers lie a little inside HC18's, and learnt in full they shrink every head
MODEL_LABELLED = 0.85  # of the other hospital's heads: those of which the first model is surest

HC18 = "HC18: T. L. A. van den Heuvel et al., PLoS ONE 13(8):e0200412, 2018, doi:10.5281/zenodo.1322001, CC BY 4.0."
PLANES = "FETAL_PLANES_DB: X. P. Burgos-Artizzu et al., Sci Rep 10, 10200 (2020), CC BY 4.0."
STILLS = "It was trained and calibrated on stills. The intervals leave out the error of choosing a sweep's plane."
CEREBELLUM = "It does not tell the transcerebellar plane from the planes in which a head is measured."
CALIPERS = "Calipers: C. Di Vece et al., Multicentre Fetal Biometry, arXiv 2512.16710, CC BY-NC-SA 4.0."
HEAD_PROVENANCE = {
    "licence": "CC BY-NC-SA 4.0. Its calipers allow non-commercial use only; the starter hc18_head does without them.",
    "credit": f"{HC18} {PLANES} {CALIPERS}",
    "notes": ("It learnt from two hospitals, whose diameters differ by about a millimetre.", CEREBELLUM, STILLS),
}
HC18_PROVENANCE = {
    "licence": "CC BY 4.0",
    "credit": f"{HC18} {PLANES}",
    "notes": (
        "It learnt from the ellipses of one hospital, and from model-labelled heads of another. The "
        "intervals were set at the first.",
        CEREBELLUM,
        STILLS,
    ),
}
BODY_PROVENANCE = {
    "licence": "CC BY-NC-SA 4.0. Its calipers and CAMUS allow non-commercial use only.",
    "credit": (
        f"{CALIPERS} {PLANES} {HC18} "
        "Examples of what to decline: CAMUS, S. Leclerc et al., IEEE TMI 38(9):2198-2210, 2019."
    ),
    "notes": ("It learnt from fewer than 200 patients of one data set, in the second and third trimesters.", STILLS),
}
FEMUR_PROVENANCE = BODY_PROVENANCE | {
    "notes": (
        *BODY_PROVENANCE["notes"],
        "It learnt the view from composed and model-labelled femurs too, and composed ones helped to set its bounds.",
    )
}


def calipers(table: Path, split: str = "train") -> list[LandmarkLabel]:
    return [label for label in read_table(table).split(split) if isinstance(label, LandmarkLabel)]


def pictures(data: Path, views: Collection[str]) -> list[LandmarkLabel]:
    """Stills of these views with nothing drawn, in each size that there is, so that no size gives a view away."""
    return [
        LandmarkLabel(path=path, patient=still.patient)
        for still in read_stills(data, "train")
        for path in (still.path, data / "fetal_biometry" / "images" / still.path.name)
        if still.view in views and path.exists()
    ]


@cache
def first_head(data: Path) -> LandmarkModel:
    """From HC18 alone. It declines nothing, and serves only to label and to start from."""
    task = HEAD.model_copy(update={"training": Training(steps=FIRST_HEAD_STEPS)})
    return train_landmarks("fetal_head", task, calipers(data / "hc18" / "labels.csv"), profile=PROFILE)


def model_labelled(model: LandmarkModel, stills: Sequence[LandmarkLabel], share: float = 1) -> list[LandmarkLabel]:
    """The model's own shapes, on the share of the stills of which it is surest."""
    drawn = []
    for still in stills:
        reading = model.read(still.open())
        if shapes := {name: as_points(shape) for name, shape in reading.drawing(0).shapes.items()}:
            drawn.append((float(reading.track.aleatoric[0, 0]), replace(still, shapes=shapes, independent=False)))
    return [label for _, label in sorted(drawn, key=lambda one: one[0])[: int(share * len(stills))]]


def head_labels(data: Path, scratch: Path) -> list[LandmarkLabel]:
    # Without these, it would learn to decline every picture from the other hospital's scanners.
    heads = model_labelled(first_head(data), pictures(data, ("trans_thalamic", "trans_ventricular")), MODEL_LABELLED)
    return [*calipers(data / "hc18" / "labels.csv"), *heads, *_no_heads(data, scratch)]


def _no_heads(data: Path, scratch: Path) -> list[LandmarkLabel]:
    others = pictures(data, BODY)
    return [*others, *off_plane(others[::4], scratch)]


def body_labels(data: Path, scratch: Path, view: str) -> list[LandmarkLabel]:
    """The abdomen's or the femur's. A chest has the outline of an abdomen, so only its view is taught."""
    own = calipers(data / "fetal_biometry" / f"{view}.csv")
    chests = [replace(still, wrong_view=view == "abdomen") for still in pictures(data, ["thorax"])]
    others = pictures(data, {*BRAIN, "abdomen", "femur"} - {view})
    strangers = [*calipers(data / "hc18" / "labels.csv")[::6], *camus(data, "a4c", "train")[::6]]
    blank = [LandmarkLabel(path=label.path, patient=label.patient) for label in strangers]
    return [*own, *_smaller(own, data), *chests, *others[::2], *blank, *off_plane(others[::3], scratch)]


def _smaller(labels: Sequence[LandmarkLabel], data: Path) -> Iterator[LandmarkLabel]:
    """The same labels on the smaller copies of their pictures."""
    for label in labels:
        path = data / "fetal_planes" / "images" / label.path.name
        with Image.open(label.path) as large, Image.open(path) as small:
            zoom = np.divide(small.size, large.size)
        shapes = {name: as_points((shape + 0.5) * zoom - 0.5) for name, shape in label.drawn.items()}
        yield replace(label, path=path, shapes=shapes, mm_per_px=None, independent=False)


def hc18_head(data: Path, scratch: Path, progress: Progress) -> LandmarkModel:
    labels = head_labels(data, scratch)
    # Some of the other hospital's patients are held out too, so that the bounds on doubt suit their pictures.
    theirs = Split().extended([replace(one, independent=True) for one in labels if not one.independent])
    ours = Split.of(first_head(data).card.data)
    split = Split(ours.trained_on | theirs.trained_on, ours.held_out | theirs.held_out)
    model = train_landmarks("hc18_head", HEAD, labels, split=split, parent=first_head(data), progress=progress)
    return published(model, labels, HC18_PROVENANCE)


def head(data: Path, scratch: Path, progress: Progress) -> LandmarkModel:
    parent = open_folder("starter:hc18_head")
    assert isinstance(parent, LandmarkModel)
    parent = parent.with_card(profile=parent.card.profile.model_copy(update={"learning_rate": 1.4e-3}))
    own = calipers(data / "fetal_biometry" / "head.csv")
    labels = [*calipers(data / "hc18" / "labels.csv"), *_no_heads(data, scratch), *own, *_smaller(own, data)]
    task = HEAD.model_copy(update={"training": Training(steps=1100, keep=HEAD.training.keep)})
    model = train_landmarks("fetal_head", task, labels, parent=parent, progress=progress)
    split = Split.of(model.card.data)
    model = calibrate(between(parent, model, NEW_SHARE), [label for label in labels if split.holds_out(label)])
    return published(model, labels, HEAD_PROVENANCE)


def abdomen(data: Path, scratch: Path, progress: Progress) -> LandmarkModel:
    labels, body = body_labels(data, scratch, "abdomen"), open_folder("starter:hc18_head").weights
    profile = PROFILE.model_copy(update={"bend": 0.03, "learning_rate": 2e-3})
    model = train_landmarks("fetal_abdomen", ABDOMEN, labels, profile=profile, body=body, progress=progress)
    return published(model, labels, BODY_PROVENANCE)


def femur(data: Path, scratch: Path, progress: Progress) -> LandmarkModel:
    """The line is learnt from the calipers alone. Harder pictures then teach the view, and set the bound on doubt.

    Learning the line from them too made it surer, and it then measured one piece of a bone that a shadow had cut.
    """
    labels, body = body_labels(data, scratch, "femur"), first_head(data).weights
    profile = PROFILE.model_copy(update={"bend": 0.025})
    model = train_landmarks("fetal_femur", FEMUR, labels, profile=profile, body=body, progress=progress)

    labels += harder_femurs(3 * calipers(data / "fetal_biometry" / "femur.csv"), pictures(data, ["abdomen"]), scratch)
    split, marked = Split.of(model.card.data), {label.path.name for label in labels if label.drawn}
    unmarked = model_labelled(model, [one for one in pictures(data, ["femur"]) if one.path.name not in marked])
    taught = [one for one in unmarked if not split.holds_out(one)]  # the model's own lines must set no bound
    model = with_warier_view(model, [*labels, *taught], profile, seed=1)
    return published(model, [*labels, *unmarked], FEMUR_PROVENANCE)
