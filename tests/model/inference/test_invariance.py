"""Units and reference levels change only what they must, under every kind of standard error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmse

KINDS = [{"cov_type": kind} for kind in ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")]
KINDS += [{"cluster": "firm"}, {"cluster": ["firm", "year"]}, {"cluster": "g"}]
FORMULAS = "x + g", "x * g + z", "g * h + x", "g + h + z - 1", "x:g + x:h", "z + g / h", "g:h + x"
SCALES = st.sampled_from([1, 1e-9, 0.37, 1e3, 3e12])
pytestmark = pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning", "ignore::mmse.RankWarning")


def make_table(seed, flaw):
    rng, rows = np.random.default_rng(seed), 90
    data = pd.DataFrame({name: rng.normal(1, 1, rows) for name in "xzy"})
    data["g"], data["h"] = rng.choice(list("abc"), rows), rng.choice(list("pq"), rows)
    data["firm"], data["year"] = rng.integers(0, 25, (2, rows))
    data["w"] = rng.uniform(0.2, 5, rows)
    if flaw == "lone row":
        data.loc[0, "g"] = "d"
    if flaw == "empty cell":
        data.loc[data.g == "b", "h"] = "p"
    return data


def describe(fit, data):
    """Return figures that have no units, but for those of the target."""
    terms = fit.anova()
    first = fit.test(terms.index[0]).pvalue
    unitless = [*terms.df, *terms.F, *terms.pvalue, first, fit.f_pvalue, fit.r2, fit.dof]
    ends = [fit.predict_interval(data[:9], mean=mean) for mean in (True, False)]
    return unitless, np.array(ends)


CASES = {
    "seed": st.integers(0, 999),
    "flaw": st.sampled_from([None, "lone row", "empty cell"]),
    "formula": st.sampled_from(FORMULAS),
    "kind": st.sampled_from(KINDS),
}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(**CASES, scales=st.tuples(SCALES, SCALES, SCALES))
def test_scaling_a_column_the_target_or_the_weights(seed, flaw, formula, kind, scales):
    data = make_table(seed, flaw)
    scaled = data.assign(**{name: data[name] * s for name, s in zip("xyw", scales, strict=True)})
    fit, other = (mmse.fit(f"y ~ {formula}", rows, "w", **kind) for rows in (data, scaled))
    (unitless, ends), (found, found_ends) = describe(fit, data), describe(other, scaled)
    assert_allclose(found, unitless, rtol=1e-6)
    assert_allclose(found_ends / scales[1], ends, rtol=1e-6, atol=1e-9)
    assert_allclose(other.table().pvalue, fit.table().pvalue, rtol=1e-6)
    assert _find_condition(other) == _find_condition(fit)


def _find_condition(fit):
    return next(line.split()[-1] for line in str(fit).splitlines() if "without units" in line)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(**CASES, turn=st.integers(1, 3))
def test_changing_the_reference_levels(seed, flaw, formula, kind, turn):
    data = make_table(seed, flaw)
    orders = {name: np.roll(sorted(set(data[name])), turn) for name in "gh"}
    turned = data.astype({name: pd.CategoricalDtype(order) for name, order in orders.items()})
    fit, other = (mmse.fit(f"y ~ {formula}", rows, "w", **kind) for rows in (data, turned))
    (unitless, ends), (found, found_ends) = describe(fit, data), describe(other, turned)
    assert_allclose(found, unitless, rtol=1e-6)
    assert_allclose(found_ends, ends, rtol=1e-6, atol=1e-9)
    if formula == "x + g":
        ours, theirs = (each.contrast("g[a] - g[c]") for each in (fit, other))
        assert_allclose([ours.estimate, ours.pvalue], [theirs.estimate, theirs.pvalue], rtol=1e-6)
