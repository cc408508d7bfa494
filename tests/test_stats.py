import numpy as np
import pytest
import scipy.stats

from nlplab import stats


def test_bootstrap_matches_scipy():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = x + noise

    def statistic(x, y):
        return (x * y).mean()

    theirs = scipy.stats.bootstrap(
        (x, y), statistic, paired=True, method="percentile", n_resamples=4000, rng=1
    ).confidence_interval
    ours = stats.bootstrap(statistic, x, y, resamples=4000)
    assert ours == pytest.approx((statistic(x, y), *theirs), abs=0.02)


def test_seed_interval_matches_scipy():
    values = [71.2, 73.0, 72.4]
    theirs = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert stats.mean_over_seeds(values) == pytest.approx((72.2, *theirs))


def test_three_seeds_find_an_effect_in_one_null_case_of_twenty():
    nulls = np.random.default_rng(0).normal(size=(1000, 3))
    found = [not e.low < 0 < e.high for e in map(stats.mean_over_seeds, nulls)]
    assert np.mean(found) == pytest.approx(0.05, abs=0.02)


def test_two_seeds_are_refused():
    with pytest.raises(ValueError, match="at least three"):
        stats.mean_over_seeds([1, 2])


def test_an_estimate_prints_its_interval():
    assert f"{stats.Estimate(1, -0.5, 2.25):+.1f}" == "+1.0 [-0.5, +2.2]"
    assert str(stats.Estimate(1, 0, 2)) == "1.00 [0.00, 2.00]"


def test_two_groups_get_the_textbook_interval():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 1, 400), rng.normal(0, 2, 900)
    margin = 1.96 * np.sqrt(a.var() / 400 + b.var() / 900)
    expected = a.mean() - b.mean() + np.array([0, -margin, margin])
    assert stats.difference_of_means(a, b) == pytest.approx(expected, abs=0.03)
