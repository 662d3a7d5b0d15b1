import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from manyclass.decision.share_tests import ShareTest, design_effect


@pytest.mark.parametrize("share", [0.002, 0.05, 0.5, 0.99])
@pytest.mark.parametrize(("n_before", "n_now"), [(10, 10), (30, 2000), (10_000, 1), (10_000, 10), (300, 300)])
@pytest.mark.parametrize("risk", [0.05, 0.001])
def test_the_exact_rate_of_false_alarms_is_within_the_risk(share, n_before, n_now, risk):
    before, now = np.ogrid[: n_before + 1, : n_now + 1]
    alarms = ShareTest(n_before, n_now, np.log(risk)).moved(before / n_before, now / n_now)
    assert (binom.pmf(before, n_before, share) * binom.pmf(now, n_now, share))[alarms].sum() <= risk


def test_a_million_rows_do_not_make_the_references_own_noise_an_alarm():
    before = np.arange(101)
    alarms = ShareTest(100, 1e6).moved(before / 100, 0.3)
    assert 0 < binom.pmf(before, 100, 0.3)[alarms].sum() < 0.05


def test_a_rise_is_found_where_fishers_test_is_sure_of_it():
    assert hypergeom.sf(99, 12_000, 230, 2000) < 1e-20
    assert ShareTest(10_000, 2000).among(1000).rose(0.013, 0.05)
    assert not ShareTest(10_000, 2000).rose(0.05, 0.013)


@pytest.mark.parametrize(("before", "now", "matters"), [(0.5, 0.56, False), (0.5, 0.6, True), (0, 0.015, False)])
def test_a_trifle_does_not_matter_however_many_rows_show_it(before, now, matters):
    assert ShareTest(1e9, 1e9).moved(before, now) == matters


def test_the_design_effect_is_the_groups_size_only_if_their_rows_agree():
    random, groups = np.random.default_rng(0), np.arange(400).repeat(10)
    alike, apart = (random.random(400) < 0.3)[groups], random.random(4000) < 0.3
    assert design_effect(alike[None], np.ones(4000), groups) == pytest.approx(10, rel=0.01)
    assert design_effect(apart[None], np.ones(4000), groups) == pytest.approx(1, abs=0.2)
