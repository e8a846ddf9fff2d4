import numpy as np
import pytest
from helpers import share_found, write_raster

from aslant import AslantWarning
from aslant.imagery import ReadOptions, Scene, Window, open_source

SHIPS = np.s_[900:906, 700:730]


def rendered(given, **options):
    """The scene through four windows, put together again, and the rule that was used."""
    scene = Scene(open_source(given, "image", ReadOptions(**options)))
    x, y = scene.whole.width // 2, scene.whole.height // 2
    windows = [Window(a, b, a + x, b + y) for b in (0, y) for a in (0, x)]
    scene.measure_tone(windows)
    a, b, c, d = (scene.render(window, scene.fetch(window))[0] for window in windows)
    return np.vstack([np.hstack([a, b]), np.hstack([c, d])]).squeeze(), scene.tone.rule


@pytest.fixture(scope="module")
def sea():
    """SAR amplitude: speckled water, and one ship on a fifty-thousandth of it."""
    amplitude = np.random.default_rng(0).rayleigh(0.05, (3000, 3000)).astype(np.float32)
    amplitude[SHIPS] *= 30
    return amplitude


@pytest.mark.parametrize(
    ("encode", "rule"),
    [
        (lambda a: a, "stretch"),
        (lambda a: (a * 500).astype(np.uint16), "stretch"),
        (lambda a: a * np.exp(1j * a * 999).astype(np.complex64), "amplitude"),
        (lambda a: 20 * np.log10(a), "decibel"),
    ],
)
def test_ships_on_open_sea_keep_their_detail_under_one_rule(sea, encode, rule):
    pixels, used = rendered(encode(sea))
    assert used == rule
    assert (pixels[SHIPS] == 255).mean() < 0.05 and pixels[SHIPS].std() > 25
    assert pixels[SHIPS].mean() > 3 * pixels.mean() > 40
    assert pixels[:1500, :1500].mean() == pytest.approx(pixels[1500:, 1500:].mean(), abs=0.5)


def test_eight_bits_pass_unchanged(drawn):
    pixels, rule = rendered(drawn // 2)
    assert rule == "8-bit" and np.array_equal(pixels, drawn // 2)


def test_band_scale_and_offset_are_honoured(tmp_path, sea):
    stored = ((20 * np.log10(sea[:1000, :1000]) + 100) * 100).astype(np.uint16)
    path = write_raster(tmp_path / "a.tif", stored, scales=[0.01], offsets=[-100])
    pixels, rule = rendered(path)
    assert rule == "decibel"
    assert np.abs(pixels.astype(int) - rendered(sea[:1000, :1000])[0]).max() <= 2


@pytest.mark.parametrize(("fill", "nodata"), [(np.nan, None), (50_000, 50_000), (-9999, None)])
def test_fill_is_left_out_of_the_scaling(drawn, fill, nodata):
    plain = drawn.astype(np.float32)
    filled = np.hstack([plain, np.full_like(plain, fill)])
    pixels = rendered(filled, nodata=nodata)[0][:, : drawn.shape[1]]
    assert np.abs(pixels.astype(int) - rendered(plain)[0]).mean() < 2


def test_hot_pixels_and_constant_images(drawn):
    pixels = drawn.astype(np.uint16) * 16
    clean = rendered(pixels)[0].astype(int)
    pixels[::50, ::50] = 60_000
    assert np.abs(rendered(pixels)[0] - clean).mean() < 2
    assert not rendered(np.full((64, 64), 7.0))[0].any()


@pytest.mark.parametrize("encode", [lambda p: p.astype(np.uint16) * 16, lambda p: p / 255])
def test_twelve_bits_and_floats_find_what_eight_bits_do(model, data, encode):
    pixels = rendered(data / "dota-scenes/images/P0003.png")[0]
    assert (
        share_found(model.detect(pixels, score=0.5).boxes, model.detect(encode(pixels)).boxes)
        > 0.95
    )


def test_unfamiliar_values_draw_a_warning(model, sea, drawn):
    with pytest.warns(AslantWarning, match="'decibel'.*unlike the model's training data"):
        model.detect(20 * np.log10(sea[:200, :200]))
    with pytest.warns(AslantWarning, match="one band"):
        model.detect(drawn[:200, :200, 0])
    with pytest.warns(AslantWarning, match="very dark"):
        model.detect(drawn[:200, :200] // 16)
