"""Known statistics: means, no target, stacks, and the refusal of impossible ones."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from truth import normal, rational, solve_exactly

import mmse
from mmse import Moments

KINDS = pytest.mark.parametrize("kind", [float, complex])
IMPOSSIBLE = [
    (([[1, 2, 3], [2, 5, 8], [3, 8, 6]], [1, 1, 1], 9), "phi is not positive semidefinite"),
    (([[0, 1e-30], [1e-30, 1]], [0, 0], 1), "phi is not positive semidefinite"),
    (([[1e-200, 1e200], [1e200, 1e-200]], [0, 0], 1), "phi is not positive semidefinite"),
    (([[1, 2], [2, 1]],), "phi is not positive semidefinite"),
    (([[1, 2], [2, 4]], [1, 1], 9), "outside the range"),
    (([[1, 2], [2, 4]], [1, 1]), "outside the range"),
    (([[1, 0], [0, 0]], [[1, 1, 1], [0, 0, 1]], [9, 9, 9]), "outside the range"),
    (([[2, 1], [1, 2]], [7, 8], 37.999), "sigma2 is 37.999, less than pᴴθ = 38"),
    (([[2, 1], [1, 2]], [7, 8], 4), "not of the noise"),
    (([[2]], [[2, 4]], [3, 7]), "sigma2 is 7 for target 1, less than pᴴθ = 8"),
    (([[1]], [0], -1), "sigma2 is -1"),
    (([[1]], [[0, 0]], [1, -1]), "sigma2 is -1"),
    (([[1]], [[0, 0]], [[1, 2], [2, 1]]), "not positive semidefinite"),
    (([[2, 1], [0, 2]], [1, 1], 9), "not symmetric"),
    (([[2, 1j], [1j, 2]], [1, 1], 9), "not symmetric"),
    (([[np.nan]], [1], 9), "phi has a missing value"),
    (([[1]], [np.inf], 9), "p has an infinite value"),
]


def draw_joint(rng, stack, size, kind):
    root = normal(rng, (*stack, size, size + 3), kind)
    return root @ root.conj().mT


@pytest.mark.parametrize(("statistics", "message"), IMPOSSIBLE)
def test_impossible_statistics_are_refused_alone_and_in_a_stack(statistics, message):
    with pytest.raises(ValueError, match=message):
        Moments(*statistics)
    stacks = [np.zeros((300, *np.shape(part)), np.asarray(part).dtype) for part in statistics]
    for stack, part in zip(stacks, statistics, strict=True):
        stack[5] = part
    with pytest.raises(ValueError, match=f"in member 5: .*{message}"):
        Moments(*stacks)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"phi": [[2, 1]], "p": [1]}, "square"),
        ({"phi": 2, "p": [1, 1]}, "p has shape"),
        ({"phi": 2, "p": 1, "sigma2": [9, 9]}, "sigma2 has shape"),
        ({"phi": 2, "p": [[1, 1]], "sigma2": 9j}, "sigma2 is complex"),
        ({"phi": 2, "sigma2": 1}, "need p"),
        ({"phi": 2, "p": 1, "mean_y": 1}, "give mean_x too"),
        ({"phi": 2, "p": 1, "mean_x": [1, 2], "mean_y": 1}, "mean_x has shape"),
        ({"phi": 2, "p": 1, "mean_x": 0, "mean_y": np.nan}, "mean_y has a missing value"),
    ],
)
def test_arguments_that_do_not_fit(arguments, message):
    with pytest.raises(ValueError, match=message):
        Moments(**arguments)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e30])
def test_a_textbook_rounded_to_four_places_is_told_a_sigma2_that_passes(unit):
    phi, p = [[0.5, 0.1545], [0.1545, 0.5]], np.array([0, -0.9511]) * unit
    with pytest.raises(ValueError, match="rounding") as refusal:
        Moments(phi, p, 2 * unit**2)
    assert "noise" not in str(refusal.value)
    advised = float(re.search(r"sigma2=(\S+)", str(refusal.value))[1])
    assert advised == pytest.approx(2.0002 * unit**2)
    assert 0 <= mmse.solve(Moments(phi, p, advised)).mse < 1e-4 * unit**2


def test_known_means_give_the_exact_intercept(tmp_path):
    phi, p, mean_x = np.array([[3.0, 1], [1, 2]]), np.array([1.0, 1.5]), np.array([1e9, -2e9])
    theta = solve_exactly(rational(phi), rational(p))
    m = Moments(phi, p, 2, mean_x=mean_x, mean_y=5)
    mmse.solve(m).save(tmp_path / "fit.json")
    for fit in mmse.solve(m), mmse.load(tmp_path / "fit.json"):
        assert fit.intercept == float(5 - theta @ rational(mean_x))
        assert fit.mse == float(Fraction(2) - theta @ rational(p))
        assert_allclose(fit.predict(mean_x + 1), float(5 + theta.sum()), 1e-14)
    assert_array_equal(m.phi, phi)
    assert_allclose(m.raw().p, p + 5 * mean_x)


def test_labelled_means_go_by_name():
    phi = pd.DataFrame(np.eye(2), columns=["a", "b"])
    p = pd.DataFrame({"u": [1, 0], "v": [0, 1]})
    m = Moments(phi, p, 2, mean_x=pd.Series({"b": 2, "a": 1}), mean_y=pd.Series({"v": 20, "u": 10}))
    assert_array_equal(mmse.solve(m).intercept, [9, 18])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sampled_from([(), (1,), (3,), (3, 3)]),
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from(["matrix", "each", "one"]),
    st.sampled_from([float, complex]),
)
def test_every_shape_gives_the_textbook_estimator(stack, features, targets, form, kind):
    rng = np.random.default_rng(features + targets)
    joint = draw_joint(rng, stack, features + targets, kind)
    x, y = slice(features), slice(features, None)
    phi, p, corner = joint[..., x, x], joint[..., x, y], joint[..., y, y]
    mean = normal(rng, (*stack, features + targets), kind)
    power = 99 if form == "one" else corner.diagonal(0, -2, -1).real
    sigma2 = corner if form == "matrix" else power
    fit = mmse.solve(Moments(phi, p, sigma2, mean_x=mean[..., x], mean_y=mean[..., y]))
    theta = np.linalg.solve(phi, p)
    assert_allclose(fit.theta, theta, 1e-9)
    assert_allclose(fit.intercept, mean[..., y] - np.vecdot(theta.mT, mean[..., None, x]), 1e-9)
    assert_allclose(fit.mse, power - np.vecdot(theta.mT, p.mT).real, 1e-9)


@KINDS
def test_without_a_target_the_cost_is_the_output_power(kind):
    rng = np.random.default_rng(0)
    X, look = normal(rng, (5, 30, 4), kind), normal(rng, (5, 4), kind)
    phi = X.mT @ X.conj() / 30
    direction = np.linalg.solve(phi, look[..., None])[..., 0]
    capon = 1 / np.vecdot(look, direction).real
    for m in Moments(phi), Moments.from_samples(X):
        fits = mmse.solve(m, constraints=(look.conj()[:, None], 1))
        assert_allclose(fits.theta, direction * capon[:, None], 1e-10)
        assert_allclose(fits.mse, capon, 1e-10)
    for rows in X[0], X[0].tolist(), pd.DataFrame(X[0]), dict(zip("abcd", X[0].T, strict=True)):
        assert_allclose(Moments.from_samples(rows).cost(direction[0]), 1 / capon[0])
    assert_allclose(Moments.from_samples(sparse.csr_array(X[0])).phi, phi[0])
    assert_allclose(Moments(phi[0]).cost(direction[0]), 1 / capon[0])


@KINDS
def test_kriging_an_exponential_covariance_uses_the_two_neighbours(kind):
    stations, points = np.arange(40.0), np.linspace(0, 39, 391)
    turn = 0.3j if kind is complex else 0

    def covariance(a, b):
        return np.exp(-np.abs(a[:, None] - b) / 5 + turn * (a[:, None] - b))

    phi, p = covariance(stations, stations), covariance(stations, points)
    fit = mmse.solve(Moments(phi, p, 1))
    gap = points % 1
    assert_allclose(fit.mse, 2 * np.sinh(gap / 5) * np.sinh((1 - gap) / 5) / np.sinh(0.2), 0, 1e-13)
    distance = np.abs(stations[:, None] - points)
    assert_allclose(abs(fit.theta), np.sinh((1 - distance).clip(0) / 5) / np.sinh(0.2), 0, 1e-13)
    p[:, 10] *= 1.001
    with pytest.raises(ValueError, match="sigma2 is 1 for target 10,"):
        Moments(phi, p, 1)


@KINDS
@pytest.mark.parametrize("noise", ["one", "variances", "matrix"])
def test_a_stack_of_linear_models_with_means(kind, noise, tmp_path):
    rng = np.random.default_rng(1)
    H, prior = normal(rng, (5, 4, 2), kind), draw_joint(rng, (5,), 2, kind)
    mean, x = normal(rng, (5, 2), kind), normal(rng, (5, 4), kind)
    variances = rng.uniform(1, 2, (5, 1, 4))
    matrix = draw_joint(rng, (5,), 4, kind)
    given, N = {
        "one": (0.5, 0.5 * np.eye(4)),
        "variances": (variances, variances * np.eye(4)),
        "matrix": (matrix, matrix),
    }[noise]
    gain = prior @ H.conj().mT @ np.linalg.inv(H @ prior @ H.conj().mT + N)
    expected = mean + (gain @ (x[..., None] - H @ mean[..., None]))[..., 0]
    mmse.solve(Moments.from_linear_model(H, prior, given, mean)).save(tmp_path / "fits.json")
    fits = mmse.load(tmp_path / "fits.json")
    assert_allclose(fits.coef.mT, gain, 1e-9)
    assert_allclose((x[:, None] @ fits.coef)[:, 0] + fits.intercept, expected, 1e-9)
    assert_allclose(fits[2].error_covariance, (prior - gain @ H @ prior)[2], 1e-9)


def test_one_linear_model_has_an_intercept_only_with_a_mean():
    assert not Moments.from_linear_model([1, 1], 4, 1).is_centered
    assert_array_equal(Moments.from_linear_model(sparse.eye(2), 4, 1).phi, 5 * np.eye(2))
    room = mmse.solve(Moments.from_linear_model([1], 4, 1, signal_mean=20))
    assert (room.predict(23), room.mse) == pytest.approx((22.4, 0.8))
    with pytest.raises(ValueError, match="signal_cov has an infinite value"):
        Moments.from_linear_model([1], np.inf, 1)


@pytest.mark.parametrize("stack", [(), (3,)])
def test_complex_means_with_real_covariances(stack):
    phi, mean_x = np.broadcast_to([[2.0, 1], [1, 2]], (*stack, 2, 2)), [1j, 2]
    p = np.broadcast_to([7.0, 8], (*stack, 2))
    fit = mmse.solve(mmse.Moments(phi, p, 42, mean_x=mean_x, mean_y=5j))
    assert np.allclose(fit.intercept, 5j - (2j + 6))  # θ = (2, 3)

    model = mmse.Moments.from_linear_model(np.ones((*stack, 1, 1)), 1, 1, signal_mean=4j)
    assert np.allclose(mmse.solve(model).intercept, 2j)  # the gain is 1/2


def test_a_linear_model_keeps_the_labels_of_h():
    H = pd.DataFrame([[1.0, 0], [0, 1]], index=["near", "far"], columns=["a", "b"])
    design = mmse.solve(mmse.Moments.from_linear_model(H, 1, 1))
    assert np.allclose(design.predict(pd.DataFrame({"far": [6], "near": [2]})), [[1, 3]])
    assert np.allclose(mmse.solve(design.moments.target("b")).coef, [0, 0.5])


@pytest.mark.parametrize("unit", [1e-15, 1e-100, 1e100])
def test_a_beamformers_output_power_follows_the_units(unit):
    X = np.array([[1.0, 1], [1, -1], [-1, 3], [-1, -3]]) * unit  # Φ = diag(1, 5) unit²
    for m in Moments.from_samples(X), Moments(np.diag([1, 5]) * unit**2):
        assert_allclose(mmse.solve(m, constraints=([1, 1], 1)).mse, 5 / 6 * unit**2)
        assert_allclose(mmse.solve(m, bounds=(1, None)).mse, 6 * unit**2)
