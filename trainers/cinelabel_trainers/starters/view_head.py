"""A last stage for a starter's view head alone, against more kinds of other organ than its labels hold."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from cinelabel.labels.label import LandmarkLabel, by_cine
from cinelabel.models.encoder import device, round_weights, weights_of
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.profile import VIEW, Profile
from cinelabel_trainers.augment import scanner
from cinelabel_trainers.optimise import optimise
from cinelabel_trainers.splits import Split
from cinelabel_trainers.stanloc.unknown import other_organs
from cinelabel_trainers.uland.batches import Batch, Batches
from cinelabel_trainers.uland.calibration import calibrate
from cinelabel_trainers.uland.examples import examples_of
from cinelabel_trainers.uland.objective import logit_loss

STEPS, UNKNOWN = 1000, 4  # and the synthetic pictures that join each batch


def with_warier_view(
    model: LandmarkModel, labels: Sequence[LandmarkLabel], profile: Profile, seed: int
) -> LandmarkModel:
    """The same shapes, from a model that needs no guard. It is calibrated again on its held-out patients' labels."""
    split, task = Split.of(model.card.data), model.task
    taught = by_cine(label for label in labels if not split.holds_out(label))
    examples = [one for cine, own in taught for one in examples_of(cine, own, task, model.card.shape)]
    batches = Batches(examples, task, profile, seed)
    network = copy.deepcopy(model.network).requires_grad_(False)
    network.guard = None
    assert network.judge

    def loss() -> Tensor:
        batch = batches.draw()
        images = torch.cat([batch.images, scanner.retune(other_organs(batch.images[:UNKNOWN].clamp(0, 1)))])
        own, unknown = network(images.to(device())).logits.split([len(batch.images), UNKNOWN])
        return logit_loss(own, Batch(*(part.to(device()) for part in batch))) + F.softplus(unknown[:, VIEW]).mean() / 2

    steps = (step / STEPS for step in range(STEPS))
    optimise(network.judge.requires_grad_(), loss, steps, learning_rate=1e-3, weight_decay=0.05)
    card = model.card.model_copy(update={"digest": round_weights(network), "guarded": False})
    return calibrate(LandmarkModel(card, weights_of(network)), [label for label in labels if split.holds_out(label)])
