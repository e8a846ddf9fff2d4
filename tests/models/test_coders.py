import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aslant.design import Design
from aslant.errors import OptionError
from aslant.models.angles import CODERS, wrap
from aslant.models.families.s2anet import AlignConv, RotatingFilters

WINDOWS = ["gaussian", "triangle", "rectangle", "pulse"]
DESIGNS = [
    *(Design(coder="csl", window=window, bins=bins) for window in WINDOWS for bins in (90, 180)),
    *(Design(harmonics=harmonics) for harmonics in ((2,), (2, 4), (1,), (1, 2, 8))),
    Design(coder="direct"),
]
ANGLES = torch.linspace(-4, 4, 2001)


def coder(**settings):
    design = Design(**settings)
    return CODERS[design.coder](design)


def ideal(coder, angles):
    codes = coder.encode(angles)
    return codes.clamp(min=1e-20).log() if coder.design.coder == "csl" else codes


@pytest.mark.parametrize("design", DESIGNS)
def test_decoding_undoes_encoding_without_bias(design):
    each = CODERS[design.coder](design)
    errors = torch.rad2deg(wrap(each.decode(ideal(each, ANGLES)) - ANGLES))
    assert errors.abs().max() < 0.06 and errors.mean().abs() < 0.005  # flooring would give 0.5


@pytest.mark.parametrize("design", DESIGNS)
def test_the_loss_is_least_at_the_true_angle(design):
    each, guesses = CODERS[design.coder](design), torch.tensor([0.5, 0.6, 1.2])
    losses = each.loss(ideal(each, guesses), torch.full((3,), 0.5), torch.full((3,), 3.0))
    assert losses[0] < losses[1] <= losses[2]


@given(st.sampled_from(WINDOWS), st.floats(-7, 7))
def test_a_smooth_label_sums_to_one_and_wraps_round(window, angle):
    csl = coder(coder="csl", window=window)
    label, turned = csl.encode(torch.tensor([angle, angle + math.pi], dtype=torch.float64))
    assert label.sum().item() == pytest.approx(1) and torch.allclose(label, turned, atol=1e-6)
    assert (label > 1e-9).sum() <= (2 if window == "pulse" else 14)


def test_one_and_179_degrees_average_to_zero_not_90():
    logits = torch.full((180,), -50.0).index_fill(0, torch.tensor([1, 179]), 0)
    assert wrap(coder(coder="csl").decode(logits)).item() == pytest.approx(0, abs=1e-5)


def test_fourier_codes_have_the_period_of_the_shape():
    def loss(turn, aspect, **settings):
        each, angle = coder(**settings), torch.tensor([0.3])
        return each.loss(each.encode(angle), angle + turn, torch.tensor([aspect])).item()

    assert loss(math.pi, 3.0, harmonics=(2,)) < 1e-5 < 1 < loss(math.pi, 3.0, harmonics=(1,))
    assert loss(math.pi / 2, 1.0) < 1e-5 < 1 < loss(math.pi / 2, 3.0)
    assert loss(math.pi / 4, 1.0) > 1
    with pytest.raises(OptionError, match="harmonics"):
        Design(harmonics=(4,))


def test_the_published_fourier_loss():
    each = coder(harmonics=(2,), tanh=True, distance="squared", unit_length=0.01)
    codes = torch.tensor([[0.5, 0.0]]).atanh()
    assert each.loss(codes, torch.zeros(1), torch.ones(1)).item() == pytest.approx(0.25 * 1.01)


def test_align_conv_on_plain_cells_is_a_convolution_and_turns_with_its_box():
    align, features = AlignConv(4), torch.randn(1, 4, 5, 7)
    y, x = torch.meshgrid(torch.arange(5) + 0.5, torch.arange(7) + 0.5, indexing="ij")
    kernel = align.mix.weight.view(4, 4, 3, 3)
    for turns in (0, 1):
        shape = torch.tensor([24, 24, turns * math.pi / 2]).expand(35, 3)
        boxes = torch.cat([torch.stack([x, y], 2).flatten(0, 1) * 8, shape], 1)[None]
        expected = torch.conv2d(features, kernel.rot90(-turns, (2, 3)), align.mix.bias, padding=1)
        assert torch.allclose(align(features, boxes, 8), expected.relu(), atol=1e-4)


def test_pooled_rotating_filters_do_not_see_a_quarter_turn():
    filters, features = RotatingFilters(16), torch.randn(1, 16, 6, 6)
    (oriented, pooled), (other, turned) = filters(features), filters(features.rot90(1, (2, 3)))
    assert torch.allclose(pooled.rot90(1, (2, 3)), turned, atol=1e-4)
    assert not torch.allclose(oriented.rot90(1, (2, 3)), other, atol=0.1)
