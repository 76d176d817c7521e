"""Generated plants with known behaviour, on which `identify` is tested and its defaults are set."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.signal
from numpy.typing import NDArray

Generator = np.random.Generator
Record = tuple[NDArray, NDArray, NDArray]  # the input, the measured output and the true one


def steps(rng: Generator, count: int, hold: int = 8) -> NDArray:
    return np.repeat(rng.uniform(-1, 1, count), rng.integers(1, 2 * hold, count))[:count]


def smooth(rng: Generator, count: int, band: float) -> NDArray:
    u = scipy.signal.lfilter(*scipy.signal.butter(3, band), rng.standard_normal(count + 200))[200:]
    return u / u.std()


def measured(rng: Generator, u: NDArray, y: NDArray, noise: float) -> Record:
    return u, y + noise * rng.standard_normal(y.shape), y


def resonance(u: NDArray) -> NDArray:
    """A linear system with poles at 0.8 ± 0.35i and a gain of 1."""
    return scipy.signal.lfilter([0, 0.1, 0.0625], [1, -1.6, 0.7625], u)


def linear(rng: Generator, count: int) -> Record:
    u = steps(rng, count, 4)
    return measured(rng, u, resonance(u), 0.05)


def nearly_linear(rng: Generator, count: int) -> Record:
    u = steps(rng, count, 4)
    y = resonance(u)
    return measured(rng, u, y + 0.005 * y**2, 0.1)


def disturbed(rng: Generator, count: int) -> Record:
    """Linear, with noise that passes through the plant."""
    u = steps(rng, count, 4)
    return u, resonance(u + 0.3 * rng.standard_normal(count)), resonance(u)


def wiener(rng: Generator, count: int) -> Record:
    u = steps(rng, count)
    return measured(rng, u, np.tanh(2 * resonance(u)), 0.02)


def dead_zone(rng: Generator, count: int) -> Record:
    """A valve that opens late, seven samples of transport, and a resonance."""
    u = steps(rng, count, 5)
    flow = np.sign(u) * np.maximum(np.abs(u) - 0.3, 0)
    return measured(rng, u, resonance(np.append(np.zeros(7), flow[:-7])), 0.01)


def duffing(rng: Generator, count: int) -> Record:
    u, position, speed, y = smooth(rng, count, 0.3), 0.0, 0.0, np.zeros(count)
    for t in range(count):
        y[t] = position
        speed += 0.4 * (0.5 * u[t] - 0.4 * speed - position - 0.4 * position**3)
        position += 0.4 * speed
    return measured(rng, u, y, 0.01)


def rational(rng: Generator, count: int) -> Record:
    """The second-order difference equation of Narendra and Parthasarathy (1990)."""
    u, y = rng.uniform(-2, 2, count), np.zeros(count)
    for t in range(2, count):
        a, b = y[t - 1], y[t - 2]
        y[t] = a * b * (a + 2.5) / (1 + a**2 + b**2) + u[t - 1]
    return measured(rng, u, y, 0.02)


def tanks(rng: Generator, count: int) -> Record:
    """Two tanks in a row, both of which can overflow."""
    u, upper, lower, y = 3 + smooth(rng, count, 0.05), 4.0, 4.0, np.zeros(count)
    for t in range(count):
        y[t] = lower
        upper = max(upper + 0.15 * max(u[t], 0) - 0.2 * upper**0.5, 0)
        spilt = max(upper - 8, 0)
        upper -= spilt
        lower = np.clip(lower + 0.2 * upper**0.5 - 0.18 * lower**0.5 + 0.5 * spilt, 0, 9)
    return measured(rng, u, y, 0.02)


def friction(rng: Generator, count: int) -> Record:
    """A mass on a weak spring, with dry friction, sampled fast."""
    u, position, speed, y = smooth(rng, count, 0.06), 0.0, 0.0, np.zeros(count)
    for t in range(count):
        y[t] = position
        speed += 0.1 * (u[t] - 0.5 * speed - 0.4 * np.tanh(15 * speed) - 0.3 * position)
        position += 0.1 * speed
    return measured(rng, u, y, 0.003)


def van_der_pol(rng: Generator, count: int) -> Record:
    """It oscillates by itself, whatever the input."""
    u, position, speed, y = steps(rng, count), 2.0, 0.0, np.zeros(count)
    for t in range(count):
        y[t] = position
        speed += 0.3 * (0.5 * u[t] + 0.6 * (1 - position**2) * speed - position)
        position += 0.3 * speed
    return measured(rng, u, y, 0.01)


PLANTS: dict[str, Callable[[Generator, int], Record]] = {
    plant.__name__: plant
    for plant in (nearly_linear, disturbed, wiener, dead_zone, duffing, rational, tanks, friction)
}


def spiked(rng: Generator, y: NDArray, gaps: float = 0.02) -> NDArray:
    """5 % of the values replaced by spikes of 5 to 10 standard deviations, and some missing."""
    draw = rng.random(y.shape)
    spikes = rng.choice([-1, 1], y.shape) * rng.uniform(5, 10, y.shape) * y.std(0)
    return np.where(draw < 0.05, y + spikes, np.where(draw > 1 - gaps, np.nan, y))


def simulated_gains(plant: Any, u: NDArray, steps: int = 8000) -> NDArray:
    """(outputs, inputs), from where small steps of each input around `u` lead."""
    size = 1e-3 * plant.scaling.x_spread

    def ends(change: NDArray) -> NDArray:
        inputs = np.vstack([np.tile(u, (steps, 1)), np.tile(u + change, (steps, 1))])
        return np.ravel(plant.simulate(inputs)[-1])

    return np.transpose([ends(change) - ends(-change) for change in np.diag(size)]) / (2 * size)
