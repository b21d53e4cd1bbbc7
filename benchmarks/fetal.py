"""A fetal view finder on sweeps composed from the `val` stills, on real cines with no fetus, and on spliced cines."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

import numpy as np
import typer
from PIL import Image
from scipy.special import expit, log_softmax

from cinelabel.base.errors import InputError
from cinelabel.cine.cine import Cine
from cinelabel.cine.read import find_cines, read_cine
from cinelabel.labels.label import ClipLabel, by_cine
from cinelabel.measure.statistics import mean
from cinelabel.stanloc import decision, metrics
from cinelabel.stanloc.model import ViewModel
from cinelabel.stanloc.selection import select
from cinelabel.study import entry
from cinelabel_trainers.starters.composed import BRAIN, Still, compose, compose_sparse, read_stills
from cinelabel_trainers.starters.left_heart import camus
from cinelabel_trainers.starters.other_organs import taught_files
from common import DATA, SCRATCH, report

CINES = (
    "dicom/toshiba_jpeg_cine.dcm",
    "dicom/hp_jpeg_cine_nonsquare.dcm",
    "dicom/sonosite_jpeg_cine_stale_region.dcm",
    "camus/cines/patient0001_4CH.dcm",
    "camus/cines/patient0500_2CH.dcm",
    "lung/Vir_whitelung_h1n1.mp4",
    "lung/Reg_pat2Image_134441.mp4",
)
NOT_FETAL = ("echo_study", "lung", "camus/cines", "dicom")


def main(model: str | None = None, sweeps: int = 40, query_ablation: bool = False) -> None:
    """`query_ablation` needs a model whose head reads the query, such as the one in tests/stored/format-1/starters."""
    finder, stills = entry.finder(model), read_stills(DATA, "val")
    labels = compose(stills, sweeps, SCRATCH, 100)
    if query_ablation:
        return ablate_query(finder, labels)
    for line in metrics.table(metrics.outcomes(finder, by_cine(labels))):
        report("composed, by another patient's still", line)
    for name, some in (("composed", labels), ("sparse", compose_sparse(stills, sweeps, SCRATCH, 101))):
        by_name = by_cine(replace(label, query=None) for label in some)
        report(f"{name}, by name", metrics.table(metrics.outcomes(finder, by_name))[0])
    named = [finder.views_in(head).view for head in hc18_heads()]
    report("HC18 stills", {str(view): named.count(view) for view in dict.fromkeys(named)})
    close_calls(finder, stills)
    not_fetal(finder)
    return spliced(finder)


def hc18_heads() -> list[Cine]:
    with (DATA / "hc18" / "labels.csv").open() as file:
        return [read_cine(DATA / "hc18" / row["file"]) for row in csv.DictReader(file) if row["split"] == "val"]


def close_calls(finder: ViewModel, stills: Sequence[Still]) -> None:
    """Each still as a query: how often it is named rightly, and how often the answer names a second view."""
    blank = Cine.from_array(np.zeros((1, 64, 64), np.uint8))
    doubted: dict[bool, list[bool]] = {True: [], False: []}
    for still in stills:
        if still.view in BRAIN and (answer := finder.locate(blank, query=read_cine(still.path))).view:
            doubted[answer.view == still.view].append("may show" in (answer.reason or ""))
    for right, own in doubted.items():
        report(
            f"heads as queries, named {'rightly' if right else 'wrongly'}", {"stills": len(own), "doubted": sum(own)}
        )


def not_fetal(finder: ViewModel) -> None:
    """Each file is asked for each view, and its middle frame is used as a query. None was trained on."""
    taught = taught_files(DATA)
    groups = {folder: [path for path in find_cines(DATA / folder) if path not in taught] for folder in NOT_FETAL}
    groups["camus val"] = [label.path for view in ("a4c", "a2c") for label in camus(DATA, view, "val")]
    for folder, paths in groups.items():
        found, named, files = [], [], 0
        for path in paths:
            with suppress(InputError):
                cine = read_cine(path)
                found += [f"{path.name} {view}" for view in finder.views if finder.locate(cine, view=view).clips]
                example = finder.engine.example(*cine.render(cine.viewport(finder.card.shape), [len(cine) // 2]))
                named += [f"{path.name} {view}"] if (view := finder.view_of(example.tokens[0])) else []
                files += 1
        report(folder, {"files": files, "asked": files * len(finder.views), "found": found, "queries_named": named})


def spliced(finder: ViewModel) -> None:
    overlaps, untrained, nothing = [], [], []
    for host, guest in permutations([read_cine(DATA / name).frames[:40] for name in CINES], 2):
        fitted = [np.asarray(Image.fromarray(frame).resize((host.shape[2], host.shape[1]))) for frame in guest[2:14]]
        query = Cine.from_array(guest[:1])
        result = finder.locate(Cine.from_array(np.concatenate([host[:8], fitted, host[8:]]), 30), query=query)
        overlaps.append(
            metrics.temporal_iou((result.clips[0].start, result.clips[0].end), (8, 19)) if result.clips else 0
        )
        untrained.append(result.untrained)
        nothing.append(not finder.locate(Cine.from_array(host[:10]), query=query).clips)
    figures = {"pairs": len(overlaps), "mtiou": 100 * np.mean(overlaps), "r@0.7": mean(each > 0.7 for each in overlaps)}
    report("spliced real cines", figures | {"untrained": mean(untrained), "nothing_without_splice": mean(nothing)})


def ablate_query(finder: ViewModel, labels: Sequence[ClipLabel]) -> None:
    """The paper's case: a query from another hospital, for a plane whose neighbours look alike."""
    engine, profile, index = finder.engine, finder.card.profile, finder.card.views.index("trans_thalamic")
    bank, belief = finder.weights["bank"], np.eye(len(finder.views))[index]
    cases: dict[str, list[metrics.Outcome]] = {}
    asked = [label for label in labels if label.view == "trans_thalamic"]
    for label, head in zip(asked, hc18_heads(), strict=False):
        tokens = finder.features(label.open()).tokens
        example = engine.encode(head.render(head.viewport(finder.card.shape), [0])).tokens
        sure = engine.classify(tokens)[:, index + 1]
        chosen = select(tokens, sure, bank[np.equal(finder.card.bank, index)], profile.distance, profile.selected)
        queries = {
            "an HC18 still, with query selection": np.concatenate([chosen, example]).mean(0),
            "an HC18 still alone": example[0],
            "a femur's features instead": bank[finder.card.bank.index(finder.card.views.index("femur"))],
        }
        for name, query in queries.items():
            start, end, inside = engine.scan(tokens, query, belief).T
            clips = decision.candidates(expit(inside), log_softmax(start), log_softmax(end))
            best = next(((clip.start, clip.end) for clip in clips if clip.score >= finder.card.least_score), None)
            cases.setdefault(name, []).append(metrics.outcome("", "", [label.span] if label.span else [], best))
    for name, own in cases.items():
        report(name, metrics.figures(own))


if __name__ == "__main__":
    typer.run(main)
