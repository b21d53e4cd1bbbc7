"""The `find_view` starter, from the train splits of the fetal stills. It uses no non-commercial data."""

import csv
import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from cinelabel.labels.label import ClipLabel
from cinelabel.models.tasks import Training, ViewTask
from cinelabel.stanloc.model import ViewModel
from cinelabel.stanloc.profile import FAST
from cinelabel.study.entry import finder
from cinelabel_trainers.optimise import Progress
from cinelabel_trainers.splits import Split, patient_key
from cinelabel_trainers.stanloc.training import train_views
from cinelabel_trainers.starters.brain_planes import heads, model_labelled, transplanted
from cinelabel_trainers.starters.composed import BRAIN, VIEWS, Still, compose, compose_sparse, read_stills
from cinelabel_trainers.starters.other_organs import CREDIT, other_organs

TASK = ViewTask(description="The clip that shows a view", training=Training(steps=10_000))
PROFILE = FAST.model_copy(update={"shallow": False, "size": 192, "mirror": True, "degrees": 30})
# The encoder continues from this one, which had 22 minutes on the same patients.
PARENT = Path(__file__).parents[3] / "tests" / "stored" / "format-1" / "starters" / "find_view"
# Chosen on held-out fetal sweeps and CAMUS's training hearts: it turns away many hearts for little overlap.
CAUTION = 1.0
COPIES, FOREIGN_COPIES = 12, 4  # of each head whose plane is labelled, and of each of HC18's
OTHER_COPIES = 6
PROVENANCE = {
    "licence": "CC BY 4.0",
    "credit": "FETAL_PLANES_DB: X. P. Burgos-Artizzu et al., Sci Rep 10, 10200 (2020), doi:10.5281/zenodo.3904280. "
    "HC18: T. L. A. van den Heuvel et al., PLoS ONE 13(8):e0200412 (2018), doi:10.5281/zenodo.1322001. " + CREDIT,
    "notes": (
        "Trained on stills, and calibrated and checked on sweeps composed from other patients' stills. It has seen no "
        "real sweep.",
        "Its examples of off-plane frames are synthetic, but for about 20 stills of FETAL_PLANES_DB's class 'other'. "
        "The planes of HC18's heads are model-labelled, and most heads were composed from two patients' stills.",
    ),
}


def train(data: Path, scratch: Path, progress: Progress) -> ViewModel:
    taught, checks, patients = labels(data, scratch)
    split = Split(*(frozenset(patient_key(label.patient) for label in side) for side in (taught, checks)))
    model = train_views(
        "find_view",
        TASK,
        [*taught, *checks],
        split=split,
        parent=finder(PARENT),
        profile=PROFILE,
        caution=CAUTION,
        progress=progress,
    )
    # The held-out side of the split is of sweeps. The card counts the real patients behind them.
    facts = PROVENANCE | {"trained_on": (), "held_out": (), "checked_on": patients}
    return model.with_card(data=model.card.data.model_copy(update=facts))


def labels(data: Path, scratch: Path) -> tuple[list[ClipLabel], list[ClipLabel], int]:
    """Stills to train on, sweeps to check on, and the number of patients in those."""
    stills = read_stills(data, "train")
    patients = sorted({still.patient for still in stills}, key=lambda name: hashlib.sha256(name.encode()).digest())
    held_out = set(patients[::9])
    own = [still for still in stills if still.patient not in held_out]
    taught = [
        ClipLabel(path=one.path, patient=one.patient, view=one.view, span=(0, 0)) for one in own if one.view in VIEWS
    ]
    # Unknown pictures are drawn in proportion to their number, so they are multiplied as the heads are.
    for index, still in enumerate([one for one in own if one.view not in VIEWS] * OTHER_COPIES):
        path = shutil.copyfile(still.path, scratch / f"other_{index}{still.path.suffix}")
        taught.append(ClipLabel(path=path, patient=still.patient))
    taught += [*more_heads(data, own, scratch), *other_organs(data, scratch)]
    others = [still for still in stills if still.patient in held_out]
    return taught, [*compose(others, 16, scratch, 1), *compose_sparse(others, 6, scratch, 2)], len(held_out)


def more_heads(data: Path, stills: Sequence[Still], scratch: Path) -> list[ClipLabel]:
    with (data / "hc18" / "labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
    named = list(heads([still for still in stills if still.view in BRAIN]))
    foreign = model_labelled(named, list(heads([Still(data / "hc18" / r["file"], r["patient"], "") for r in rows])))
    return list(transplanted(named * COPIES + foreign * FOREIGN_COPIES, named, scratch))
