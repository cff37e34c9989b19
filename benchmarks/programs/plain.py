"""One step of each of our own programs, as a NumPy user would write it.

A step returns the state that the next one takes.
"""

import numpy as np


def diffusion(heat, spare):
    spare[1:-1, 1:-1] = heat[1:-1, 1:-1] + 0.2 * (
        heat[2:, 1:-1] + heat[:-2, 1:-1] + heat[1:-1, 2:] + heat[1:-1, :-2] - 4 * heat[1:-1, 1:-1]
    )
    return spare, heat


def laplacian_3d(u):
    return (
        u[2:, 1:-1, 1:-1]
        + u[:-2, 1:-1, 1:-1]
        + u[1:-1, 2:, 1:-1]
        + u[1:-1, :-2, 1:-1]
        + u[1:-1, 1:-1, 2:]
        + u[1:-1, 1:-1, :-2]
        - 6 * u[1:-1, 1:-1, 1:-1]
    )


def wave(pressure, velocity, speed):
    velocity[1:-1, 1:-1, 1:-1] += speed[1:-1, 1:-1, 1:-1] ** 2 * laplacian_3d(pressure)
    pressure += 0.1 * velocity
    return pressure, velocity, speed


def life(cells):
    columns = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
    neighbours = columns + np.roll(columns, 1, 1) + np.roll(columns, -1, 1) - cells
    return (((neighbours == 3) | ((neighbours == 2) & (cells == 1))).astype(np.uint8),)


def periodic_laplacian(a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


def gray_scott(u, v):
    reaction = u * v * v
    du = 0.16 * periodic_laplacian(u) - reaction + 0.035 * (1 - u)
    dv = 0.08 * periodic_laplacian(v) + reaction - 0.1 * v
    return u + du, v + dv


def lax_friedrichs(q, flux_x, flux_y):
    mean = 0.25 * (q[2:, 1:-1] + q[:-2, 1:-1] + q[1:-1, 2:] + q[1:-1, :-2])
    outflow = flux_x[2:, 1:-1] - flux_x[:-2, 1:-1] + flux_y[1:-1, 2:] - flux_y[1:-1, :-2]
    return mean - 0.02 * outflow


def shallow_water_interior(h, hu, hv):
    u, v, pressure = hu / h, hv / h, 0.5 * 9.81 * h**2
    return (
        lax_friedrichs(h, hu, hv),
        lax_friedrichs(hu, hu * u + pressure, hu * v),
        lax_friedrichs(hv, hv * u, hv * v + pressure),
    )


def shallow_water(h, hu, hv):
    for field, interior in zip((h, hu, hv), shallow_water_interior(h, hu, hv), strict=True):
        field[1:-1, 1:-1] = interior
        field[0], field[-1] = field[-2], field[1]
        field[:, 0], field[:, -1] = field[:, -2], field[:, 1]
    return h, hu, hv


def normal_cdf(x):
    """Formula 26.2.17 of Abramowitz and Stegun."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    series = t * (
        0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    )
    tail = 0.3989422804014327 * np.exp(-0.5 * x * x) * series
    return np.where(x > 0, 1 - tail, tail)


def black_scholes(price, strike, years, total):
    rate, volatility = 0.02, 0.3
    spread = volatility * np.sqrt(years)
    d1 = (np.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    call = price * normal_cdf(d1) - strike * np.exp(-rate * years) * normal_cdf(d1 - spread)
    return price, strike, years - 0.01, total + call


def k_means(points, centres):
    distances = np.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1)
    members = np.argmin(distances, axis=1)[:, None] == np.arange(len(centres))
    weights = members.astype(points.dtype)
    return points, weights.T @ points / np.maximum(weights.sum(axis=0), 1)[:, None]


def n_body(position, velocity, mass):
    gap = position[None, :, :] - position[:, None, :]
    squared = np.sum(gap**2, axis=-1) + 0.01
    pull = mass / (squared * np.sqrt(squared))
    velocity = velocity + 0.001 * np.sum(gap * pull[:, :, None], axis=1)
    return position + 0.001 * velocity, velocity, mass


def fft_filter(image, gain):
    blurred = np.fft.irfft2(np.fft.rfft2(image) * gain, image.shape)
    return np.clip(image + 0.5 * (image - blurred), 0, 1), gain


def training_step(x, targets, w1, b1, w2, b2):
    hidden = np.tanh(x @ w1 + b1)
    logits = hidden @ w2 + b2
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    dlogits = (odds / odds.sum(axis=1, keepdims=True) - targets) / len(x)
    dhidden = dlogits @ w2.T * (1 - hidden**2)
    w1 = w1 - 0.1 * (x.T @ dhidden)
    w2 = w2 - 0.1 * (hidden.T @ dlogits)
    return x, targets, w1, b1 - 0.1 * dhidden.sum(axis=0), w2, b2 - 0.1 * dlogits.sum(axis=0)


def conjugate_gradient(solution, residual, direction):
    padded = np.pad(direction, 1)
    image = (
        4 * direction - padded[2:, 1:-1] - padded[:-2, 1:-1] - padded[1:-1, 2:] - padded[1:-1, :-2]
    )
    before = np.sum(residual * residual)
    length = before / np.sum(direction * image)
    solution += length * direction
    residual -= length * image
    return solution, residual, residual + np.sum(residual * residual) / before * direction
