"""Equations and bounds in text, and the names that they and the tables give to coefficients."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mmse

NAMES = ["a", "b", "a b", "a-b", "2x", "7", "e", "I(a + b)"]


def make_fit(names, **options):
    rng = np.random.default_rng(0)
    return mmse.fit({name: rng.normal(size=30) for name in names}, rng.normal(size=30), **options)


FIT = make_fit(NAMES)
VALUES = dict(zip(NAMES, FIT.coef, strict=True)) | {"intercept": FIT.intercept}
# Pairs of a text and the value that it should have.
SUMS = st.recursive(
    st.sampled_from([("`7`" if name == "7" else name, value) for name, value in VALUES.items()]),
    lambda inner: st.one_of(
        st.builds(lambda p, q: (f"{p[0]} + {q[0]}", p[1] + q[1]), inner, inner),
        st.builds(lambda p, q: (f"{p[0]} − ({q[0]})", p[1] - q[1]), inner, inner),
        st.builds(lambda p: (f"-2.5e1 ({p[0]})", -25 * p[1]), inner),
        st.builds(lambda p: (f"({p[0]})*3/4 - .5", p[1] * 3 / 4 - 0.5), inner),
    ),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(SUMS)
def test_a_sum_has_its_arithmetic_value(pair):
    assert_allclose(FIT.contrast(pair[0]).estimate, pair[1], atol=1e-9)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a * b = 1", "multiplies two"),
        ("a / b = 1", "divides by"),
        ("a = 1 000", "no sign"),
        ("a + c = 1", "at 'c = 1'"),
        ("(a + b = 1", r"a \) is needed"),
        ("a = b = 1", "at '= 1'"),
        ("a + b", "an = is needed"),
        ("a = a + 1", "no coefficient"),
        ("a = 1e999", "too large"),
    ],
)
def test_what_is_no_linear_equation(text, reason):
    with pytest.raises(ValueError, match=f"no linear equation.*{reason}"):
        make_fit("ab", constraints=[text])


def test_text_means_what_the_arrays_do():
    for text, arrays in [
        ({"constraints": "a + b = 1"}, {"constraints": ([1, 1], 1)}),
        (
            {"constraints": ["a = 2b", "intercept = 1"]},
            {"constraints": ([[1, -2, 0], [0, 0, 1]], [0, 1])},
        ),
        ({"bounds": ["* >= 0", "0.5 <= b <= 1"]}, {"bounds": ([0, 0.5], [np.inf, 1])}),
    ]:
        for by in None, np.arange(30) % 2:
            found, wanted = (make_fit("ab", by=by, **options) for options in (text, arrays))
            assert_array_equal(found.coef, wanted.coef)


def test_a_term_may_be_spelt_as_in_the_formula():
    fit = mmse.fit("y ~ x + I(x**2)", {"x": [0, 1, 2, 3, 4], "y": [1, 0, 2, 7, 9]})
    assert_allclose(fit.contrast("x + 2 I(x^2)").estimate, fit.coef @ [1, 2])
    assert fit.test(({"I(x^2)": 1}, 0)).statistic == pytest.approx(fit.tvalues[1] ** 2)


def test_only_a_true_reference_counts_as_zero():
    data = {"a": list("ppqq") * 3, "b": list("uv") * 6, "y": np.arange(12.0) ** 2}
    fit = mmse.fit("y ~ a * b", data)
    assert fit.contrast("a[q]:b[v] - a[p]:b[v]").estimate == fit.coef[-1]
    with pytest.raises(ValueError, match="no linear sum"):  # these are not measured from a[p]
        mmse.fit("y ~ a:b", data).contrast("a[p]:b[v] - a[p]:b[u]")


def test_a_feature_named_intercept_is_kept_apart():
    fit = make_fit(["intercept", "a"], constraints=["intercept = 2", "(intercept) = 3"])
    assert (fit.coef[0], fit.intercept) == (2, 3)
    fit = make_fit(["intercept", "a"], constraints=({"intercept": 1}, 2))
    assert fit.table().coef["intercept"] == 2 != fit.table().coef["(intercept)"]


def test_a_feature_named_as_the_report_names_the_intercept():
    names = ["(intercept)", "a"]
    fit = make_fit(names)
    assert fit.table().index.tolist() == ["`(intercept)`", "a", "(intercept)"]
    assert make_fit(names, constraints=["`(intercept)` = 2"]).coef[0] == 2
    assert make_fit(names, constraints=["intercept = 2"]).intercept == 2
    for constraints in ["(intercept) = 2"], ({"(intercept)": 1}, 2):
        with pytest.raises(ValueError, match="both a feature and the intercept"):
            make_fit(names, constraints=constraints)
    with pytest.raises(ValueError, match="both a feature and the intercept"):
        fit.test("(intercept)")
