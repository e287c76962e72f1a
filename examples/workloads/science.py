"""Four programs as a scientist writes them. Each `make(np)` returns a function and its start.

`np` is a library's version of NumPy, such as `minigrad.numpy` or `autograd.numpy`.
"""

import numpy


def kalman_filter(np):
    """The negative log-likelihood of 100 noisy positions of a body whose speed decays."""
    rng = numpy.random.default_rng(0)
    observations = rng.normal(size=(100, 1)).cumsum(0) + rng.normal(size=(100, 1))
    H = numpy.array([[1.0, 0.0]])

    def f(p):
        F = np.array([[1.0, 1.0], [0.0, np.tanh(p[0])]])
        Q, R = np.diag(np.exp(p[1:3])), np.exp(p[3]) * np.eye(1)
        mean, P, total = np.zeros(2), np.eye(2), 0.0
        for y in observations:
            mean, P = F @ mean, F @ P @ F.T + Q
            error, S = y - H @ mean, H @ P @ H.T + R
            gain = P @ H.T @ np.linalg.inv(S)
            mean, P = mean + gain @ error, P - gain @ H @ P
            total = total + 0.5 * (np.log(S[0, 0]) + error @ np.linalg.solve(S, error))
        return total

    return f, numpy.array([0.5, -1.0, -1.0, 0.0])


def rk4_fit(np):
    """The squared error of a predator-prey model after each of 100 Runge-Kutta steps."""
    h, times = 0.05, numpy.linspace(0.05, 5, 100)
    data = 2 + numpy.stack([numpy.sin(times), numpy.cos(times)], axis=1)

    def rates(y, p):
        return np.array([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])

    def f(p):
        y, total = np.array([2.0, 3.0]), 0.0
        for measured in data:
            k1 = rates(y, p)
            k2 = rates(y + h / 2 * k1, p)
            k3 = rates(y + h / 2 * k2, p)
            k4 = rates(y + h * k3, p)
            y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            total = total + np.sum((y - measured) ** 2)
        return total

    return f, numpy.array([1.0, 0.5, 0.5, 1.0])


def pair_potential(np):
    """The Lennard-Jones energy of 64 atoms near the points of a cubic lattice."""
    lattice = 1.1 * numpy.indices((4, 4, 4)).reshape(3, -1).T
    i, j = numpy.triu_indices(len(lattice), 1)

    def f(x):
        atoms = x.reshape(-1, 3)
        distances = np.sqrt(np.sum((atoms[i] - atoms[j]) ** 2, axis=1))
        return np.sum(4 * (distances**-12 - distances**-6))

    return f, lattice.ravel() + numpy.random.default_rng(0).normal(0, 0.02, lattice.size)


def grid_simulation(np):
    """How far a 32 x 32 field is from a target after 50 steps of reaction and diffusion."""
    rng = numpy.random.default_rng(0)
    target = rng.random((32, 32))

    def f(u):
        for _ in range(50):
            around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
            u = u + 0.1 * (around - 4 * u) + 0.05 * u * (1 - u)
        return np.mean((u - target) ** 2)

    return f, rng.random((32, 32))


WORKLOADS = {
    "Kalman filter": kalman_filter,
    "RK4 fit": rk4_fit,
    "pair potential": pair_potential,
    "grid simulation": grid_simulation,
}
