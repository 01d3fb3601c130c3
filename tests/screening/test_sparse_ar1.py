import numpy as np
import pytest
from scipy import stats

import daskdr
from daskdr.designs import SparseAR1
from daskdr.kernels.autoregressive import autoregressive


def test_genes_are_standard_normal_with_the_stated_correlation():
    genes = autoregressive(7, 0.8, 0, 3000, 200).astype(float)
    innovations = (genes[1:] - 0.8 * genes[:-1]) / 0.6
    assert stats.kstest(innovations.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(innovations.T) - np.eye(200)).max() < 0.09
    assert np.mean(genes[3:] * genes[:-3]) == pytest.approx(0.8**3, abs=0.02)


@pytest.mark.parametrize("rho", [0, 0.8, -0.95])
def test_any_cut_gives_the_same_genes(rho):
    whole = autoregressive(3, rho, 0, 2000, 21)
    np.testing.assert_array_equal(autoregressive(3, rho, 1234, 1300, 21), whole[1234:1300])


def test_a_huge_cohort_is_lazy_and_its_planted_genes_are_found():
    cohort = SparseAR1(n=240, p=10**8, active=(87_654_321,), effect=1).simulate()
    part = cohort.isel(gene=slice(87_654_000, 87_655_000))
    assert daskdr.screen(part, top=1).gene_id.item() == "gene_87654321"
    assert np.flatnonzero(part.beta.values).tolist() == [321]


def test_options_do_what_they_say():
    design = SparseAR1(n=5000, p=30, hidden=True, censoring=0.25, censoring_gene=0)
    cohort = design.simulate()
    assert cohort.event.mean() == pytest.approx(0.75, abs=0.025)
    assert np.corrcoef(cohort.expression[0], cohort.event)[0, 1] > 0.3
    assert abs(np.corrcoef(cohort.expression[17], cohort.beta @ cohort.expression)[0, 1]) < 0.05

    clean, dirty = (SparseAR1(outliers=share).simulate() for share in (0, 0.02))
    assert (clean.expression != dirty.expression).mean() == pytest.approx(0.02, abs=0.002)
    np.testing.assert_array_equal(clean.time, dirty.time)
    heavy = SparseAR1(n=3000, p=5, gene_df=2, errors="cauchy").simulate()
    assert stats.kstest(heavy.expression[0], stats.t(2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    "options", [{"rho": 1}, {"active": (1000,)}, {"errors": "t"}, {"active": 3}]
)
def test_wrong_options_are_refused(options):
    with pytest.raises(daskdr.DaskdrError):
        SparseAR1(**options)
