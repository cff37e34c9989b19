"""Reconstruct a slice of a head from its X-ray projections, by filtered back-projection.

Each projection is sharpened by a ramp filter, which is a product in the frequency domain. A kernel
of our own then smears it back across the image. The script needs matplotlib, and saves its picture
in `tomography.png` or in the file that is its argument.
"""

import sys

import numpy as np

import gpuhal as gh

# The Shepp-Logan phantom, in high contrast: each ellipse's density, half axes, centre and tilt.
ELLIPSES = [
    (1.0, 0.69, 0.92, 0, 0, 0),
    (-0.8, 0.6624, 0.874, 0, -0.0184, 0),
    (-0.2, 0.11, 0.31, 0.22, 0, -18),
    (-0.2, 0.16, 0.41, -0.22, 0, 18),
    (0.1, 0.21, 0.25, 0, 0.35, 0),
    (0.1, 0.046, 0.046, 0, 0.1, 0),
    (0.1, 0.046, 0.046, 0, -0.1, 0),
    (0.1, 0.046, 0.023, -0.08, -0.605, 0),
    (0.1, 0.023, 0.023, 0, -0.606, 0),
    (0.1, 0.023, 0.046, 0.06, -0.605, 0),
]

BACK_PROJECT = gh.Kernel("""
HAL_KERNEL void back_project(HAL_GLOBAL f32 *image, HAL_GLOBAL const f32 *projections,
                             HAL_GLOBAL const c64 *directions, i32 views, i32 side) {
    HAL_FOR_AS(i32, pixel, side * side) {
        const f32 middle = 0.5f * (side - 1), x = pixel % side - middle, y = pixel / side - middle;
        f32 sum = 0;
        for (i32 view = 0; view < views && x * x + y * y < middle * middle; ++view) {
            const f32 place = middle + x * directions[view].re + y * directions[view].im;
            const i32 left = hal_min(i32, (i32)place, side - 2);
            HAL_GLOBAL const f32 *pair = projections + view * side + left;
            sum += pair[0] + (place - left) * (pair[1] - pair[0]);
        }
        image[pixel] = sum;
    }
}""")


def centres(side: int) -> np.ndarray:
    """Return the positions of the pixels, and of the detectors, between -1 and 1."""
    return (2 * np.arange(side) + 1) / side - 1


def phantom(side: int) -> np.ndarray:
    """Return the true density at each pixel."""
    points, image = centres(side) + 1j * centres(side)[:, None], np.zeros((side, side))
    for density, a, b, x, y, tilt in ELLIPSES:
        own = (points - complex(x, y)) * np.exp(-1j * np.radians(tilt))
        image += density * ((own.real / a) ** 2 + (own.imag / b) ** 2 <= 1)
    return image


def scan(angles: np.ndarray, side: int) -> np.ndarray:
    """Return the sinogram: for each angle, the exact integral of density along each ray."""
    sinogram, turn = np.zeros((len(angles), side), "float32"), angles[:, None]
    for density, a, b, x, y, tilt in ELLIPSES:
        offset = centres(side) - x * np.cos(turn) - y * np.sin(turn)
        reach = np.hypot(a * np.cos(turn - np.radians(tilt)), b * np.sin(turn - np.radians(tilt)))
        sinogram += 2 * density * a * b * np.sqrt(np.maximum(reach**2 - offset**2, 0)) / reach**2
    return sinogram


def reconstruct(sinogram: gh.Array, angles: np.ndarray) -> gh.Array:
    """Return the image, given projections at angles that are spread evenly over half a turn."""
    views, side = sinogram.shape
    # The ramp is sampled in space, since sampling it by frequency would shift the image's mean.
    # Padding to twice the length keeps the convolution from wrapping around.
    distance = np.abs(np.arange(-side, side))
    taps = np.where(distance, -(distance % 2) / (np.pi * distance.clip(1)) ** 2, 0.25)
    weight = np.pi / views * side / 2  # the step of the angle, over that of the detectors
    ramp = gh.fft.rfft(gh.fft.ifftshift(gh.asarray(taps * weight, "float32")))
    filtered = gh.fft.irfft(gh.fft.rfft(sinogram, n=2 * side) * ramp)[:, :side].copy()

    image, directions = gh.empty((side, side), "float32"), np.exp(1j * angles).astype("complex64")
    BACK_PROJECT(image, filtered, directions, views, side, size=image.size)
    return image


def main(path: str = "tomography.png", side: int = 400, views: int = 600) -> None:
    from matplotlib.figure import Figure

    angles = np.linspace(0, np.pi, views, endpoint=False)
    sinogram, truth = scan(angles, side), phantom(side)
    image = reconstruct(gh.asarray(sinogram), angles).numpy()

    figure = Figure(figsize=(12, 4.3), layout="constrained")
    panels = {"Phantom": truth, f"Sinogram of {views} views": sinogram, "Reconstruction": image}
    for axes, (title, values) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(values, cmap="gray", vmin=0, vmax=0.55, origin="lower", aspect="auto")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path)
    print(f"{side} x {side} pixels from {views} views on {gh.device()}, drawn in {path}")
    print(f"mean error of the density: {np.abs(image - truth).mean():.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
