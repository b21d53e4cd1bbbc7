"""From clip labels to a calibrated STAN-LOC model: tune the encoder, cache its features, train the head on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cinelabel.labels.label import ClipLabel, by_cine
from cinelabel.labels.patients import patient_of
from cinelabel.models.encoder import as_batch, device, placed, round_weights, weights_of
from cinelabel.models.tasks import ViewTask
from cinelabel.stanloc import losses
from cinelabel.stanloc.card import ViewCard
from cinelabel.stanloc.model import ViewModel
from cinelabel.stanloc.network import StanLoc
from cinelabel.stanloc.profile import END, INSIDE, PROFILES, START, Profile
from cinelabel_trainers.optimise import Budget, Progress, optimise, quiet
from cinelabel_trainers.ranks import rank
from cinelabel_trainers.splits import Split, input_shape, patient_key, some_cines
from cinelabel_trainers.stanloc.calibration import calibrate, fill_bank
from cinelabel_trainers.stanloc.crops import CropBatches, Crops
from cinelabel_trainers.stanloc.frames import Augmentation, FrameBatches, Sweep
from cinelabel_trainers.stanloc.order import find_order

FRAME_BATCH, CROP_BATCH = 20, 12
POSITION_WEIGHT, POSITION_SIGMA = 10.0, 0.15
MOST_CACHED = 60_000_000  # floats
STILLS_AT_ONCE = 16


def train_views(
    name: str,
    task: ViewTask,
    labels: Sequence[ClipLabel],
    *,
    split: Split | None = None,
    parent: ViewModel | None = None,
    profile: Profile | None = None,
    caution: float = 0.0,
    progress: Progress = quiet,
) -> ViewModel:
    """Train from the ImageNet encoder, or continue from `parent`'s, and calibrate on held-out patients.

    `caution` is added to the classifier's logit for "unknown", since real unknown views are harder than synthetic ones.
    """
    training = task.training
    budget = Budget(training, progress)
    torch.manual_seed(seed := training.seed + rank())
    random = np.random.default_rng(seed)
    split = _with_every_view(split or (Split.of(parent.card.data) if parent else Split()), labels).extended(labels)
    taught = [label for label in labels if not split.holds_out(label)]
    views = sorted({label.view for label in taught if label.view and label.span})

    if parent:
        profile, shape = profile or parent.card.profile.brought_up_to_date(), parent.card.shape
    else:
        profile = training.adjusted(profile or PROFILES[training.profile])
        shape = (profile.size, profile.size) if profile.square else input_shape(some_cines(taught), profile.size)
    network = StanLoc(profile, len(views), 0, pretrained=not parent)
    if parent:
        _inherit(network, parent, views)
    network.frames.encoder.freeze_stem()
    placed(network)

    sweeps = [Sweep.load(cine, own, views, shape) for cine, own in by_cine(taught)]
    places = find_order([sweep.inside for sweep in sweeps]) if profile.scores_frames else None
    if places is not None:
        network.frames.places.copy_(torch.from_numpy(places))
    augment = Augmentation(profile, shape, random, reshapes=not any(sweep.has_boundary for sweep in sweeps))
    frames = FrameBatches(sweeps, places, augment, random)
    tuned = 0.77 if profile.scores_frames else 0.2  # without the classifier's hints, the head has the most to learn
    tune_encoder(network, frames, budget.stage(0, tuned))
    network.frames.classifier.bias.data[0] += caution
    cache = cache_tokens(network, _versions(sweeps, frames, augment, random), budget.stage(tuned, tuned + 0.07))
    train_head(network, profile, CropBatches(cache, profile, random), budget.stage(tuned + 0.07, 0.97))

    card = ViewCard(
        format=3,
        name=name,
        shape=shape,
        data=split.describe(labels, parent.card.data if parent else None),
        task=task,
        profile=profile,
        views=tuple(views),
        bank=fill_bank(network, sweeps, random),
        digest=round_weights(network),
    )
    model = calibrate(ViewModel.of(card, weights_of(network)), [label for label in labels if split.holds_out(label)])
    progress(1)
    return model


def _inherit(network: StanLoc, parent: ViewModel, views: Sequence[str]) -> None:
    """The head knows no view by name, so only the classifier and the locator depend on which there are."""
    dropped = ["bank", "frames.places"]
    if tuple(views) != parent.card.views:
        dropped += ["frames.classifier", "frames.locator"]
    elif len(parent.weights["frames.locator.bias"]) != len(network.frames.bins):
        dropped += ["frames.locator"]
    kept = {key: torch.tensor(value) for key, value in parent.weights.items() if not key.startswith(tuple(dropped))}
    network.load_state_dict(kept, strict=False)


def _with_every_view(split: Split, labels: Sequence[ClipLabel]) -> Split:
    """Keeps a patient of each view for training, or a rare view could be held out whole and never be learnt."""
    trained_on, known = set(split.trained_on), split.patients_among(labels)
    shown = sorted((label for label in labels if label.view and label.span), key=lambda label: label.patient)
    for view in sorted({str(label.view) for label in shown}):
        patients = [patient_key(patient_of(label)) for label in shown if label.view == view]
        if trained_on.isdisjoint(patients):
            trained_on.update([patient for patient in patients if patient not in known][:1])
    return replace(split, trained_on=frozenset(trained_on))


def tune_encoder(network: StanLoc, batches: FrameBatches, stage: Iterable[float]) -> None:
    """As a per-frame view classifier. A frame may be any class that its labels leave open."""

    def loss() -> Tensor:
        images, allowed, position = (part.to(device()) for part in batches.draw(FRAME_BATCH))
        tokens, known = network.frames(images), position.isfinite()
        log_p = network.frames.classify(tokens)
        wrong = -0.97 * log_p.masked_fill(~allowed, -torch.inf).logsumexp(1).mean() - 0.03 * log_p.mean()
        # Bins give each stretch of the path its own features; one regressed number must serve them all.
        target = (-(((position[known, None] - network.frames.bins) / POSITION_SIGMA) ** 2) / 2).softmax(1)
        astray = F.cross_entropy(network.frames.locator(tokens.mean(1))[known], target, reduction="sum")
        return wrong + POSITION_WEIGHT * astray / FRAME_BATCH

    optimise(network.frames, loss, stage, learning_rate=1.5e-3, weight_decay=0.05)


def _versions(
    sweeps: Sequence[Sweep], frames: FrameBatches, augment: Augmentation, random: np.random.Generator
) -> Iterator[tuple[list[Sweep], Tensor]]:
    """Augmented frames of the sweeps in turn, a few at a time. Those without boundaries come with unknown pictures."""
    cpu, mixed = torch.device("cpu"), [sweeps[index] for index in random.permutation(len(sweeps))]
    groups: list[list[Sweep]] = []
    for sweep in sorted(mixed, key=lambda sweep: not sweep.inside.any()):
        if groups and len(sweep.images) == len(groups[-1][0].images) == 1 and len(groups[-1]) < STILLS_AT_ONCE:
            groups[-1].append(sweep)
        else:
            groups.append([sweep])
    for group in groups * (12 if augment.enabled else 1):
        images = as_batch(np.concatenate([sweep.images for sweep in group]), cpu)
        images = augment(images, together=len(group) == 1)
        if augment.enabled and not group[0].has_boundary:
            count, views = 1 + min(len(images), 32) // 4, len(group[0].known)
            nothing = Sweep(np.zeros((count, 0, 0), np.uint8), np.zeros((count, views), bool), np.ones(views, bool))
            group, images = [*group, nothing], torch.cat([images, augment(frames.unknown(count))])
        yield group, images


@torch.no_grad()
def cache_tokens(
    network: StanLoc, versions: Iterable[tuple[list[Sweep], Tensor]], stage: Iterable[float]
) -> list[tuple[Sweep, Tensor]]:
    """Each sweep with its tokens, for as long as the stage lasts."""
    cache: list[tuple[Sweep, Tensor]] = []
    size = 0
    for (group, images), _ in zip(versions, stage, strict=False):
        tokens = torch.cat([network.frames(chunk.to(device())) for chunk in images.split(16)])
        cache += zip(group, tokens.split([len(sweep.images) for sweep in group]), strict=True)
        if (size := size + tokens.numel()) > MOST_CACHED:
            break
    return cache


def train_head(network: StanLoc, profile: Profile, batches: CropBatches, stage: Iterable[float]) -> None:
    def loss() -> Tensor:
        return crop_loss(network, profile, Crops(*(part.to(device()) for part in batches.draw(CROP_BATCH))))

    repeats = 1 if profile.attends else 3  # without attention, a step costs a fraction of one of the encoder's
    steps = (done for done in stage for _ in range(repeats))
    optimise(network.head, loss, steps, learning_rate=profile.learning_rate, weight_decay=0.05)


def crop_loss(network: StanLoc, profile: Profile, crops: Crops) -> Tensor:
    """Eq. 9, and a cross-entropy on each frame's score where the profile has one."""
    with torch.no_grad():
        belief = F.one_hot(crops.view, network.frames.classifier.out_features - 1).float()
        hints = network.frames.hints(crops.tokens, belief)
    sweep, query, negative = (network.head.project(part) for part in (crops.tokens, crops.query, crops.negative))
    logits = network.head(sweep, query, hints)
    loss = losses.localisation_loss(
        logits[..., START], logits[..., END], crops.inside, profile.boundary_loss, profile.sigma
    )
    if profile.attends:
        weights = profile.positive_weight, profile.negative_weight
        loss = loss + losses.view_aware_contrast(
            query.mean(1), negative.mean(1), sweep.mean(2), crops.inside, weights, profile.temperature
        )
    if profile.scores_frames:
        return loss.mean() + 8 * F.binary_cross_entropy_with_logits(logits[..., INSIDE], crops.inside.float())
    return loss.mean()
