import numpy as np
import pytest
from trials import between, labelled, predicted

from aslant.evaluation import Protocol
from aslant.reports.report import Entry, Review


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def named(trial):
    return [(weak.low, weak.high) for weak in Review(Entry(trial), Protocol()).weak_ranges]


@pytest.mark.parametrize("ranges", [[(30, 60)], [(70, -75)], [(60, 90)], [(-60, -30), (30, 60)]])
def test_ranges_with_low_recall_are_named(rng, ranges):
    truth = labelled(rng, 80)
    weak = np.any([between(truth, *span) for span in ranges], 0)
    assert named(predicted(rng, truth, np.where(weak, 0.3, 0.85))) == ranges


def test_a_range_with_high_error_is_named_though_all_of_it_is_found(rng):
    truth = labelled(rng, 80)
    assert named(predicted(rng, truth, 1, np.where(between(truth, 30, 60), 3, 0.5))) == [(30, 60)]


@pytest.mark.parametrize("recall", [0, 0.1, 0.5, 0.98, 1])
def test_an_even_model_has_none(rng, recall):
    assert not any(named(predicted(rng, labelled(rng), recall)) for _ in range(4))


def test_a_hard_class_does_not_condemn_its_usual_angle(rng):
    hard = rng.random(2000) < 0.3
    degrees = np.where(hard, rng.normal(45, 12, 2000), rng.uniform(-90, 90, 2000))
    truth = labelled(rng, 80, degrees=degrees, labels=hard)
    assert named(predicted(rng, truth, np.where(hard, 0.3, 0.9))) == []


def test_one_failed_car_park_is_not_a_weak_angle(rng):
    park = np.arange(1000) < 75
    truth = labelled(rng, degrees=np.where(park, 42, rng.uniform(-90, 90, 1000)))
    assert named(predicted(rng, truth, np.where(park, 0, 0.9))) == []


def test_a_sure_but_slight_gap_is_not_named(rng):
    truth = labelled(rng, 300)
    assert named(predicted(rng, truth, np.where(between(truth, 30, 60), 0.95, 1))) == []


def test_few_labels_give_no_verdict(rng):
    [finding] = Review(Entry(predicted(rng, labelled(rng, 2))), Protocol()).findings
    assert finding.startswith("Too few")
