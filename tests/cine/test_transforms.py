import numpy as np
import pytest
import torch
from monai.data import DataLoader, Dataset
from monai.transforms import Compose, RandGaussianNoised

import cinelabel
from cinelabel.transforms import FitRegiond, LoadCined, to_stored


def test_time_is_not_depth_and_the_affine_has_the_scale(data):
    path = data / "dicom" / "hp_jpeg_cine_nonsquare.dcm"
    loaded = LoadCined("image")({"image": path, "points": [[100, 100], [200, 100], [100, 200]]})
    assert loaded["image"].shape == (1, 480, 430, 34)
    fitted = FitRegiond("image", (128, 96), point_keys=["points"])(loaded)
    image, points = fitted["image"], fitted["points"].numpy()
    assert image.shape == (1, 128, 96, 34) and 1000 / image.meta["fps"] == pytest.approx(30)
    mm = points @ image.affine.numpy()[:2, :2].T
    assert np.linalg.norm(mm[1:] - mm[0], axis=1) == pytest.approx([28.57, 22.86], abs=0.01)
    assert float(image.pixdim[0]) == pytest.approx(float(image.pixdim[1]), rel=0.01)
    assert to_stored(points, image) == pytest.approx(np.array(loaded["points"]))
    cine = cinelabel.read_cine(path)
    assert np.array_equal((image[0, :, :, 5].T * 255).round(), cine.viewport((96, 128)).render(cine.frames[5]))


def test_mixed_files_batch_in_worker_processes(data):
    files = [data / "dicom" / "toshiba_jpeg_cine.dcm", data / "lung" / "Vir_whitelung_h1n1.mp4"]
    steps = Compose([LoadCined("image", frames=[0, 3]), FitRegiond("image", (64, 64)), RandGaussianNoised("image", 1)])
    (batch,) = DataLoader(Dataset([{"image": file} for file in files], steps), batch_size=2, num_workers=1)
    assert batch["image"].shape == (2, 1, 64, 64, 2) and batch["image"].dtype == torch.float32
    assert batch["image"].meta["unit"] == ["mm", "px"]
