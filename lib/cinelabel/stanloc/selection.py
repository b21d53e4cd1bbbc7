"""Query selection (section 2.3 of the paper): the bank's examples that best suit this sweep."""

from torch import Tensor
from torch.nn import functional as F

from cinelabel.stanloc.profile import DistanceName


def distances(reference: Tensor, examples: Tensor, kind: DistanceName) -> Tensor:
    """From a feature vector `[C]` to each of `[N, C]`. KL compares their softmaxes, the reference first."""
    if kind == "euclidean":
        return (examples - reference).square().sum(-1).sqrt()
    if kind == "cosine":
        return 1 - F.cosine_similarity(reference[None], examples)
    log_p = reference.log_softmax(-1)
    return (log_p.exp() * (log_p - examples.log_softmax(-1))).sum(-1)


def select(sweep: Tensor, confidence: Tensor, bank: Tensor, kind: DistanceName, count: int) -> Tensor:
    """The `count` examples nearest to the frame that the classifier is surest of. All are tokens `[., N, C]`."""
    reference = sweep[confidence.argmax()].mean(0)
    return bank[distances(reference, bank.mean(1), kind).argsort(stable=True)[:count]]
