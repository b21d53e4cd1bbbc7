"""Set a U-LanD model's bounds and intervals from held-out patients."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cinelabel.arrays import Floats
from cinelabel.labels import LandmarkLabel, by_cine
from cinelabel.uland import decision, metrics
from cinelabel.uland.card import LandmarkCard
from cinelabel.uland.decision import Bounds, Check
from cinelabel.uland.model import LandmarkModel

COVERAGE = 0.9
# Of the good frames that may be lost, the share that each check may take; and the least spread believed of its
# score, since five frames can agree by chance.
CHECKS = {Check.VIEW: (0.3, 1.0), Check.PHASE: (0.3, 0.2), Check.EPISTEMIC: (0.3, 0.08), Check.ALEATORIC: (0.1, 0.15)}
# The view verdict is a trained probability. Its bound stays between 0.5 and 0.12 whatever the held-out frames say:
# stricter would turn away other scanners, and looser would let in what it was taught to refuse.
VIEW_LIMITS = (0.0, 2.0)


def calibrate(model: LandmarkModel, labels: Sequence[LandmarkLabel]) -> LandmarkModel:
    card = model.card
    readings = [(model.read(cine), own) for cine, own in by_cine(labels)]
    doubts = [
        {
            check: score[label.frame]
            for check, score in decision.doubts(reading.evidence, card.task, card.profile).items()
        }
        for reading, own in readings
        for label in own
        if label.shows_something and decision.usable(reading.evidence.clean, card.task)[label.frame].any()
    ]
    scores = {check: np.array([frame[check] for frame in doubts], float) for check in CHECKS}
    # A model that finds no landmark on any held-out frame has earned no trust, and no frame passes.
    bounds = _bounds(card, scores) if doubts else {Check.EPISTEMIC: Bounds(high=-1e9, spread=1)}
    card = card.model_copy(update={"bounds": bounds})

    # A prediction that was accepted unchanged has no error, and would make the intervals too narrow.
    vouching = [(replace(r, card=card), [label for label in own if label.independent]) for r, own in readings]
    outcomes = [outcome for reading, own in vouching if own for outcome in metrics.compare(reading, own)]
    half_widths = {}
    for name in card.task.lengths:
        errors = [(one.patient, one.network_error) for one in outcomes if one.length == name and one.value is not None]
        enough = decision.conformal_quantile(np.zeros(len(dict(errors))), COVERAGE) is not None  # of patients
        if enough and (half := decision.conformal_quantile(np.array([error for _, error in errors]), COVERAGE)):
            half_widths[name] = half

    first = next((one for one in outcomes if one.truth is not None), None)
    alike = [
        one for one in outcomes if first and (one.truth is None or (one.length, one.unit) == (first.length, first.unit))
    ]
    found = {name: round(value, 4) for name, value in metrics.figures(alike).items() if value is not None}
    return replace(model, card=card.model_copy(update={"half_widths": half_widths, "metrics": found}))


def _bounds(card: LandmarkCard, scores: dict[Check, Floats]) -> dict[Check, Bounds]:
    if limit := card.profile.z_limit:
        return {check: decision.z_bounds(scores[check], limit) for check in (Check.EPISTEMIC, Check.ALEATORIC)}
    lost = 1 - card.task.training.keep
    bounds = {
        check: decision.keep_bounds(scores[check], 1 - share * lost, least_spread)
        for check, (share, least_spread) in CHECKS.items()
        if check is not Check.PHASE or card.knows_phase
    }
    view = bounds[Check.VIEW]
    return bounds | {Check.VIEW: Bounds(high=float(np.clip(view.high, *VIEW_LIMITS)), spread=view.spread)}
