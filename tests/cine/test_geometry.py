import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from scipy import ndimage

from cinelabel import Cine
from cinelabel.cine.geometry import Box, Viewport
from cinelabel.phantoms.beat import beat_phantom

BOXES = st.builds(lambda x, y, w, h: Box(x, y, x + w, y + h), *[st.integers(0, 40)] * 2, *[st.integers(120, 300)] * 2)


@given(
    BOXES,
    st.floats(0.5, 2),
    st.sampled_from([(160, 224), (224, 224), (128, 96)]),
    st.floats(0.3, 0.7),
    st.floats(0.3, 0.7),
)
def test_a_spot_lands_where_the_geometry_says_and_comes_back(box, aspect, shape, across, down):
    spot = np.array([box.x0 + across * box.width, box.y0 + down * box.height])
    y, x = np.mgrid[:350, :350]
    frame = (255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / 50)).round().astype(np.uint8)
    viewport = Viewport.fit(box, aspect, shape)
    seen = np.array(ndimage.center_of_mass(viewport.render(frame))[::-1])
    assert viewport.to_stored(seen) == pytest.approx(spot, abs=0.1)
    assert viewport.to_stored(viewport.to_network(spot)) == pytest.approx(spot)
    assert viewport.step[1] * aspect == pytest.approx(viewport.step[0], rel=0.03)


@given(basic_indices((6, 5, 4), allow_newaxis=False) | st.lists(st.integers(-6, 5), min_size=1))
def test_lazy_frames_index_like_an_array(key):
    pixels = np.arange(120, dtype=np.uint8).reshape(6, 5, 4)
    assert np.array_equal(Cine.from_array(pixels).frames[key], pixels[key])


def test_tissue_that_reaches_the_edges_is_all_picture():
    cine = Cine.from_array(np.random.default_rng(0).integers(40, 200, (4, 90, 120), np.uint8))
    assert cine.region == cine.whole and len(list(cine.render(cine.viewport((64, 64)), range(4)))) == 4


def test_the_region_leaves_out_banners_text_and_grey_bars():
    screen = np.zeros((4, 240, 320), np.uint8)
    screen[:, 50:178, 100:228] = beat_phantom(0, frames=4).frames
    screen[:, :20], screen[:, 6:14, 10:90:3], screen[:, 60:160, 300:308], screen[:, 220:228, 10:200:3] = (
        70,
        255,
        200,
        255,
    )
    region = Cine.from_array(screen).region
    assert Box(90, 40, 238, 188).covers(region) and region.covers(Box(102, 52, 225, 174))
