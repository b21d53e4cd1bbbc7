"""New patients made from two labelled ones, whose landmarks are laid on each other."""

import torch
from torch import Tensor
from torch.nn import functional as F


def blend(image: Tensor, points: Tensor, other: Tensor, other_points: Tensor) -> Tensor:
    """`image` with patches of `other` in it, so that `points` still hold. Images are `[1, H, W]`, points `[L, 2]`."""
    seen = points.isfinite().all(1)
    if not seen.any() or not torch.equal(seen, other_points.isfinite().all(1)):
        return image
    laid = lay_over(other, other_points[seen], points[seen])
    share = F.interpolate(2 * torch.randn(1, 1, 5, 6), image.shape[1:], mode="bilinear")[0].sigmoid()
    return image.lerp(laid, share * (laid > 0) * (image > 0))  # each keeps out of the other's black margin


def lay_over(image: Tensor, points: Tensor, onto: Tensor) -> Tensor:
    """Warp an image so that its points come to lie on `onto`: turned and scaled, then bent for what is left."""
    _, rows, columns = image.shape
    source, target = torch.view_as_complex(points), torch.view_as_complex(onto)
    pixels = torch.linspace(0, columns - 1, columns // 3) + 1j * torch.linspace(0, rows - 1, rows // 3)[:, None]
    a, b = source - source.mean(), target - target.mean()
    turn = ((a * b.conj()).sum() + 1e-3) / (b.abs().square().sum() + 1e-3)  # 1 for a lone landmark
    away = torch.view_as_real(pixels - target[:, None, None])
    nearness = 1 / (away[..., 0].square() + away[..., 1].square() + 1e-3)
    left = torch.einsum("lhw,lc->hwc", nearness / nearness.sum(0), torch.view_as_real(a - turn * b))
    places = torch.view_as_real(source.mean() + turn * (pixels - target.mean())) + left
    grid = (2 * places + 1) / torch.tensor([columns, rows]) - 1
    grid = F.interpolate(grid.permute(2, 0, 1)[None].contiguous(), (rows, columns), mode="bilinear", align_corners=True)
    return F.grid_sample(image[None], grid.permute(0, 2, 3, 1), align_corners=False)[0]
