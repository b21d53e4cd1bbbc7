"""A last stage for a starter's view head alone, against more kinds of other organ than its labels hold."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from cinelabel.models.encoder import device, round_weights, weights_of
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.profile import VIEW
from cinelabel_trainers.augment import scanner
from cinelabel_trainers.optimise import optimise
from cinelabel_trainers.stanloc.unknown import other_organs
from cinelabel_trainers.uland.batches import Batch, Batches
from cinelabel_trainers.uland.objective import logit_loss

STEPS, UNKNOWN = 1000, 4  # and the synthetic pictures that join each batch


def with_warier_view(model: LandmarkModel, batches: Batches) -> LandmarkModel:
    """The same shapes, from a model that must be calibrated again. It no longer needs a guard."""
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
    return LandmarkModel(card, weights_of(network))
