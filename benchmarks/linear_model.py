"""`lmmse`, known statistics and the Kalman filter, checks included, beside bare NumPy.

Sionna needs PyTorch, so it wants an environment of its own. It is timed if it is installed.
"""

import numpy as np
from timing import compare, header, wanted

import mmse

try:
    import torch
    from sionna.phy import mimo
except ImportError:
    mimo = None
    print("Not found: sionna")

rng = np.random.default_rng(0)


def gaussian(*shape, kind="complex"):
    return rng.normal(size=shape) if kind == "real" else rng.normal(size=(*shape, 2)) @ [1, 1j]


def with_covariance(case, H, x, prior, noise, target):
    """Time the mean and the whole error covariance. The prior is a matrix or a number."""

    def bare():
        cross = H @ prior if np.ndim(prior) else H * prior
        gain = np.linalg.solve(cross @ H.conj().T + noise * np.eye(len(H)), cross).conj().T
        cov = (prior if np.ndim(prior) else prior * np.eye(H.shape[1])) - gain @ cross
        return gain @ x, cov[0]

    def ours():
        post = mmse.lmmse(H, x, prior, noise)
        return post.mean, post.cov[0]

    compare(case, ours, {"NumPy": bare}, target)


def ofdm(subcarriers, floor, target, paths=40):
    """One pilot in six. A floor under the channel's covariance gives it full rank."""
    rank = "full rank" if floor else f"rank {paths}"
    if not wanted(case := f"lmmse, dense prior of {rank}, {subcarriers:,} subcarriers"):
        return
    F = np.exp(-2j * np.pi * np.outer(np.arange(subcarriers), np.arange(paths)) / subcarriers)
    profile = np.exp(-np.arange(paths) / 10)
    prior = F * (profile / profile.sum()) @ F.conj().T + floor * np.eye(subcarriers)
    H = np.eye(subcarriers)[::6]
    with_covariance(case, H, gaussian(len(H)), prior, 0.01, target)


def wide():
    if wanted(case := "lmmse, H of 20 × 2,000"):
        with_covariance(case, rng.normal(size=(20, 2000)), rng.normal(size=20), 1.0, 0.1, 1)


def kriging(stations, points):
    if not wanted(case := f"Kriging, {stations:,} stations to {points:,} points"):
        return
    known, grid = (rng.uniform(size=(count, 2)) @ [1, 1j] for count in (stations, points))
    phi = np.exp(-np.abs(known[:, None] - known) / 0.3) + 0.01 * np.eye(stations)
    p = np.exp(-np.abs(known[:, None] - grid) / 0.3)

    def bare():
        weights = np.linalg.solve(phi, p)
        return weights[0], 1 - np.einsum("ij,ij->j", weights, p)

    def ours():
        fit = mmse.solve(mmse.Moments(phi, p, 1))
        return fit.theta[0], fit.mse

    compare(case, ours, {"NumPy": bare}, 0.8)


def stack(count, m, n, kind="complex", noise=0.1):
    if not wanted(case := f"lmmse, {kind}, {count:,} × {m} × {n}"):
        return
    H, x = gaussian(count, m, n, kind=kind), gaussian(count, m, kind=kind)

    def bare():
        adjoint = H.conj().mT
        cov = np.linalg.inv(adjoint @ H + noise * np.eye(n))
        return (cov @ (adjoint @ x[..., None]))[..., 0], noise * cov.diagonal(0, 1, 2).real

    def by_sionna():
        unbiased, error = mimo.lmmse_equalizer(*tensors, precision="double")
        return (unbiased / (1 + error)).numpy(), (error / (1 + error)).numpy()

    def ours():
        post = mmse.lmmse(H, x, 1, noise)
        return post.mean, post.mse

    peers = {"NumPy": bare}
    if mimo and kind == "complex":
        tensors = [torch.from_numpy(a) for a in (x, H, noise * np.eye(m, dtype=complex))]
        peers["Sionna"] = by_sionna
    compare(case, ours, peers, 3 if m == n <= 4 else 2)


def beamformers(count=10_000, sensors=8):
    if not wanted(case := f"{count:,} beamformers of {sensors} sensors"):
        return
    snapshots, look = gaussian(count, 40, sensors), gaussian(count, 1, sensors)
    phi = snapshots.mT @ snapshots.conj()

    def bare():
        weights = np.linalg.solve(phi, look.conj().mT)
        return weights / (look @ weights)

    def ours():
        return mmse.solve(mmse.Moments(phi), constraints=(look, 1)).theta

    compare(case, ours, {"NumPy": bare}, 0.5)


def tracking(steps=1000):
    """Position and velocity in a plane, of which the position is measured."""
    F, H = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)
    Q, R = np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], 0.1 * np.eye(2)), np.array([[1, 0.2], [0.2, 1]])
    readings = rng.normal(size=(steps, 2)).cumsum(axis=0)

    def bare():
        mean, cov = np.zeros(4), np.eye(4)
        for x in readings:
            mean, cov = F @ mean, F @ cov @ F.T + Q
            gain = np.linalg.solve(H @ cov @ H.T + R, H @ cov).T
            mean, cov = mean + gain @ (x - H @ mean), cov - gain @ H @ cov
        return mean

    def ours():
        post = mmse.lmmse(np.zeros((1, 4)), [0], 1, 1)
        for x in readings:
            post = post.transform(F, Q).update(H, x, R)
        return post.mean

    compare(f"transform and update, 4 states, {steps:,} steps", ours, {"NumPy": bare}, 0.2)


header()
ofdm(600, 0, target=1)
ofdm(1200, 0, target=2)
ofdm(600, 0.01, target=0.8)
ofdm(1200, 0.01, target=0.8)
wide()
kriging(200, 2500)
kriging(1000, 10_000)
for shape in (200_000, 2, 2), (100_000, 4, 4), (50_000, 16, 4), (10_000, 64, 8):
    stack(*shape)
for shape in (100_000, 4, 3), (50_000, 8, 4), (20_000, 16, 8), (20_000, 32, 6), (20_000, 64, 3):
    stack(*shape)
    stack(*shape, "real")
beamformers()
tracking()
