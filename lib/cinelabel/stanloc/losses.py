"""STAN-LOC's losses. Each takes a batch of crops and gives a value per crop."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

LOG_FLOOR = math.log(1e-6)  # the Gaussian underflows a few frames from the boundary


def contrast(anchor: Tensor, frames: Tensor, near: Tensor, temperature: float) -> Tensor:
    """Eqs. 3 and 4: draw the `near` frames `[B, T]` to the anchor `[B, C]`, and push the others away.

    The denominator holds only the opposite set, so the value can be negative. It is 0 if either set is empty.
    """
    similarity = F.cosine_similarity(anchor[:, None], frames, dim=-1) / temperature
    pulled, pushed = (similarity.masked_fill(~chosen, -1e4).logsumexp(1) for chosen in (near, ~near))
    return (pushed - pulled) * (near.any(1) & ~near.all(1))


def view_aware_contrast(
    query: Tensor, negative: Tensor, frames: Tensor, inside: Tensor, weights: tuple[float, float], temperature: float
) -> Tensor:
    """Eq. 5."""
    positive_term = contrast(query, frames, inside, temperature)
    return weights[0] * positive_term + weights[1] * contrast(negative, frames, ~inside, temperature)


def log_target(boundaries: Tensor, sigma: float) -> Tensor:
    """Eq. 6 in log space: a Gaussian at each boundary flagged in `[B, T]`, summing to one over the frames."""
    time = torch.arange(boundaries.shape[1], device=boundaries.device)
    bells = -((time[:, None] - time) ** 2) / (2 * sigma**2)
    return bells.masked_fill(~boundaries[:, None], -1e4).logsumexp(-1).log_softmax(-1).clamp(min=LOG_FLOOR)


def boundary_loss(logits: Tensor, boundaries: Tensor, kind: str, sigma: float) -> Tensor:
    """One term of Eq. 7, which prints KL(P, T). The focal loss is the paper's ablation. 0 without a boundary."""
    log_p, log_t = logits.log_softmax(-1), log_target(boundaries, sigma)
    if kind == "focal":
        terms = -((1 - log_p.exp()) ** 2) * log_p * boundaries
    elif kind == "kl(p,t)":
        terms = log_p.exp() * (log_p - log_t)
    else:
        terms = log_t.exp() * (log_t - log_p)
    return terms.sum(-1) * boundaries.any(1)


def localisation_loss(start_logits: Tensor, end_logits: Tensor, inside: Tensor, kind: str, sigma: float) -> Tensor:
    """Eq. 8, for the clips flagged in `inside`."""
    before, after = F.pad(inside, (1, 0))[:, :-1], F.pad(inside, (0, 1))[:, 1:]
    starts, ends = inside & ~before, inside & ~after
    return boundary_loss(start_logits, starts, kind, sigma) + boundary_loss(end_logits, ends, kind, sigma)
