"""The `left_heart` starter and `mitral_annulus`, which shares its network, from the CAMUS train split."""

import csv
from dataclasses import replace
from pathlib import Path

from cinelabel.labels.label import LandmarkLabel
from cinelabel.labels.tables import read_table
from cinelabel.models.tasks import LandmarkTask, Training
from cinelabel.study.loading import open_folder
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.profile import FAST
from cinelabel_trainers.optimise import Progress
from cinelabel_trainers.splits import Split
from cinelabel_trainers.starters.averaging import between
from cinelabel_trainers.starters.lookalikes import tipped_over, with_outflow
from cinelabel_trainers.starters.publishing import published
from cinelabel_trainers.starters.view_head import with_warier_view
from cinelabel_trainers.uland.calibration import calibrate
from cinelabel_trainers.uland.training import train_landmarks

HINGES = ("hinge1", "hinge2")
TASK = LandmarkTask.model_validate(
    {
        "description": "The left ventricle and atrium in the apical four- and two-chamber views",
        "views": ("a4c", "a2c"),
        "landmarks": (*HINGES, "apex"),
        "shapes": {"lv": "outline", "la": "outline"},
        "chamber": "lv",
        "measurements": {
            "lv_edv": {
                "formula": "volume",
                "of": "lv",
                "base": HINGES,
                "at": "ED",
                "still": "lv_volume",
                "code": "LN.LeftVentricularEndDiastolicVolume",
            },
            "lv_esv": {
                "formula": "volume",
                "of": "lv",
                "base": HINGES,
                "at": "ES",
                "code": "LN.LeftVentricularEndSystolicVolume",
            },
            "lv_ef": {
                "formula": "fractional_change",
                "of": ("lv_edv", "lv_esv"),
                "code": "LN.LeftVentricularEjectionFractionByUS",
                "stands_for": "the ejection fraction",
            },
            "la_volume": {
                "formula": "volume",
                "of": "la",
                "base": HINGES,
                "at": "ES",
                "still": "la_volume",
                "code": "SCT.LeftAtriumSystolicVolume",
            },
            "mapse": {
                "formula": "excursion",
                "of": HINGES,
                "towards": "apex",
                "code": "DCM.ExcursionDistance",
                "stands_for": "the mean motion of both mitral hinges towards the apex in systole",
            },
            "border_ed": {"formula": "perimeter", "of": "lv", "base": HINGES, "at": "ED", "reported": False},
            "border_es": {"formula": "perimeter", "of": "lv", "base": HINGES, "at": "ES", "reported": False},
            "lv_shortening": {
                "formula": "fractional_change",
                "of": ("border_ed", "border_es"),
                "stands_for": "the shortening of the endocardial outline, which is not speckle-tracking strain",
            },
            "annulus": {"formula": "length", "of": HINGES, "at": "ED", "still": "annulus"},
        },
        "training": {"steps": 10000, "keep": 0.945},
    }
)
# With hundreds of labels and a long schedule, there is less noise to learn by heart and less need to hurry.
PROFILE = FAST.model_copy(
    update={
        "size": 224,
        "batch": 10,
        "coordinate_weight": 0.2,
        "learning_rate": 2e-3,
        "retuned_share": 0.7,
        "spoiled_share": 0.15,
        "bend": 0.025,
        "interpolates": True,
    }
)
# Two second stages, by their steps, are averaged. Their pictures are nearer to the scanner's, and some are cut off.
FINISHES = {
    2500: {"learning_rate": 1e-3, "retuned_share": 0.4, "spoiled_share": 0.1, "bend": 0.015, "cut_share": 0.06},
    9000: {"frozen_stem": False, "retuned_share": 0.5, "spoiled_share": 0.1, "bend": 0.02, "cut_share": 0.05},
}
# The habit of tracing the atrium drifts by 15% between blocks of CAMUS's patients, alike in both views. A second
# view therefore earns no narrower interval than one has.
NOT_NARROWED = "volume(la hinge1 hinge2) at ES biplane"
MITRAL_ANNULUS = LandmarkTask(
    description="Mitral annulus diameter in the apical four-chamber view",
    landmarks=(*HINGES, "apex"),
    lengths={"annulus": HINGES},
    views=("a4c",),
    stands_for="the annulus near its widest in the beat",
    training=Training(keep=0.97),  # either hinge can decline a frame
)
FIRST_MITRAL_ANNULUS = Path(__file__).parents[3] / "tests" / "stored" / "format-1" / "starters" / "mitral_annulus"
PROVENANCE = {
    "licence": "CC BY-NC-SA 4.0. Trained on CAMUS, which allows non-commercial scientific research only.",
    "credit": (
        "CAMUS: S. Leclerc, E. Smistad, J. Pedrosa, A. Østvik et al., Deep Learning for Segmentation using an Open "
        "Large-Scale Dataset in 2D Echocardiography, IEEE TMI 38(9):2198-2210, 2019, doi:10.1109/TMI.2019.2900516. "
        "Examples of what to decline: FETAL_PLANES_DB, Burgos-Artizzu et al., Sci Rep 10, 10200 (2020), CC BY 4.0."
    ),
    "notes": (
        "It learnt from one cardiologist's outlines, at one hospital, on one scanner model. The hinges and the apex "
        "were derived from those outlines by a script. There are no reference values from other scanners.",
        "It was trained and calibrated on end-diastolic and end-systolic stills. The intervals leave out the error "
        "of choosing those frames in a cine.",
        "Its examples of three-chamber, five-chamber and parasternal views were composed from the same stills.",
    ),
}


def labels(data: Path, scratch: Path) -> list[LandmarkLabel]:
    hearts = [*camus(data, "a4c", "train"), *camus(data, "a2c", "train")]
    with (data / "fetal_planes" / "views.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
    fetal = [LandmarkLabel(path=data / "fetal_planes" / row["file"], patient=row["patient"]) for row in rows]
    outflow = [label for index, label in enumerate(hearts) if index % (3 if label.view == "a2c" else 7) == 0]
    return [*hearts, *with_outflow(outflow, scratch), *tipped_over(hearts[::3], scratch), *fetal[::2]]


def camus(data: Path, view: str, split: str) -> list[LandmarkLabel]:
    """One view's stills. Patients 33 and 68 are one study, so they count as one patient."""
    table = read_table(data / "camus" / f"stills_{view[1]}ch" / "outlines.csv")
    return [
        replace(label, view=view, patient=label.patient.replace("patient0068", "patient0033"))
        for label in table.split(split)
        if isinstance(label, LandmarkLabel)
    ]


def train(data: Path, scratch: Path, progress: Progress) -> LandmarkModel:
    """It starts from the body of the first `mitral_annulus`, and holds out the patients that that one did."""
    first = open_folder(FIRST_MITRAL_ANNULUS)
    split, own = Split.of(first.card.data), labels(data, scratch)
    parent = train_landmarks(
        "left_heart", TASK, own, split=split, profile=PROFILE, body=first.weights, progress=lambda x: progress(x / 2)
    )
    finished = []
    for steps, changes in FINISHES.items():
        task = TASK.model_copy(update={"training": TASK.training.model_copy(update={"steps": steps, "seed": 1})})
        finished.append(
            train_landmarks("left_heart", task, own, parent=parent, profile=PROFILE.model_copy(update=changes))
        )
    model = with_warier_view(between(finished[0], finished[1], 0.5), own, PROFILE, seed=2)
    widths = {key: width for key, width in model.card.widths.items() if key != NOT_NARROWED}
    return published(model.with_card(widths=widths), own, PROVENANCE)


def mitral_annulus(data: Path, scratch: Path, progress: Progress) -> LandmarkModel:
    """The same network, for the hinges and the apex in the four-chamber view alone."""
    heart = open_folder("starter:left_heart")
    assert isinstance(heart, LandmarkModel)
    split = Split.of(heart.card.data).extended(stills := camus(data, "a4c", "train"))
    model = heart.with_card(name="mitral_annulus", task=MITRAL_ANNULUS, draws=heart.card.task)
    return calibrate(model, [label for label in stills if split.holds_out(label)])
