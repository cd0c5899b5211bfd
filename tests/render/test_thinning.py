import numpy as np

from betahat.render.drawing.scales import Scale
from betahat.render.drawing.thinning import STRIPS, density, thinned

UNIT = Scale(0, 1)


def test_counts_agree_with_a_histogram():
    x, y = np.random.default_rng(0).uniform(-0.1, 1.1, (2, 100_000))
    x[:4], y[:4] = [0, 1, np.nan, np.inf], [0, 1, 0.5, 0.5]
    expected, _, _ = np.histogram2d(y, x, bins=(20, 30), range=[(0, 1), (0, 1)])
    np.testing.assert_array_equal(density(x, y, (UNIT, UNIT), (20, 30)).counts, expected)


def test_cells_are_even_in_the_logarithm_on_a_log_axis():
    x = np.repeat([2.0, 20, 200, 0, -1], [5, 6, 7, 8, 9])
    binned = density(x, np.full(x.size, 0.5), (Scale(0, 3, log=True), UNIT), (1, 3))
    assert binned.counts.tolist() == [[5, 6, 7]]


def test_an_outlier_is_isolated_and_a_crowd_is_not():
    x, y = np.random.default_rng(0).uniform(0, 0.5, (2, 100_000))
    x[777] = y[777] = 0.9
    binned = density(x, y, (UNIT, UNIT), (100, 100))
    assert binned.isolated.tolist() == [777]
    assert binned.counts.sum() == x.size - 1


def test_a_thinned_curve_keeps_the_extremes_of_every_strip_and_its_gaps():
    x = (np.arange(100 * STRIPS) + 0.5) / (100 * STRIPS)
    y = np.random.default_rng(0).normal(size=x.size)
    y[5000:5100] = np.nan
    _, (kept,) = thinned(x, [y], UNIT)
    for extreme in (np.min, np.max):
        expected = extreme(y.reshape(STRIPS, 100), axis=1)
        np.testing.assert_array_equal(extreme(kept.reshape(STRIPS, 4), axis=1), expected)


def test_a_curve_that_doubles_back_is_thinned_along_its_way():
    angle = np.linspace(0, 2 * np.pi, 200_000)
    x, (y,) = thinned(np.cos(angle), [np.sin(angle)], Scale(-1, 1))
    assert x.size < 20_000
    np.testing.assert_allclose(np.hypot(x, y), 1, atol=2e-3)
