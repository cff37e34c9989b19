from pathlib import Path

import numpy as np
import pytest

import gpuhal as gh
from examples import particle_in_cell, tomography
from tests.support import ROOT, assert_same_bits, run_python


def test_the_deposit_has_the_bits_of_a_serial_one():
    random = np.random.default_rng(0)
    positions, charges = 8 * random.random((300, 2), "float32"), random.random(300, "float32")
    want = np.zeros((8, 8), "float32")
    for (y, x), charge in zip(positions, charges, strict=True):
        for down, tall in enumerate([1 - y % 1, y % 1]):
            for right, broad in enumerate([1 - x % 1, x % 1]):
                want[(int(y) + down) % 8, (int(x) + right) % 8] += charge * tall * broad
    assert_same_bits(particle_in_cell.deposit(gh.asarray(positions), gh.asarray(charges), 8), want)


@pytest.mark.large
def test_the_deposit_script_conserves_charge_and_is_the_same_everywhere(device):
    lines = run_python(ROOT / "examples/particle_in_cell.py", device=device).stdout.splitlines()
    particles, grid, digest = (line.split()[-1] for line in lines[1:])
    assert float(grid) == pytest.approx(float(particles), rel=1e-6)
    assert digest == "ab84df3ea0aec738"


@pytest.mark.large
def test_the_first_steps_of_training_match_pytorchs_autograd():
    from examples import digits

    (tokens, labels), model = map(gh.asarray, digits.load()), digits.Model()
    with np.load(Path(__file__).with_name("digits.npz")) as record:
        for step in range(3):
            batch = slice(step * digits.BATCH, (step + 1) * digits.BATCH)
            losses, gradients = model.step(tokens[batch], labels[batch])
            np.testing.assert_allclose(losses.numpy(), record[f"losses {step}"], rtol=1e-4)
            for place, gradient in enumerate(gradients):
                want = record[f"gradient {step} {place}"]
                got = gradient.numpy().ravel()[::7]
                np.testing.assert_allclose(got, want, atol=1e-4 * np.abs(want).max())


@pytest.mark.large
def test_training_as_a_plan_has_the_bits_of_calling_each_op():
    from examples import digits

    tokens, labels = map(gh.asarray, digits.load())
    batches = [(tokens[n:][: digits.BATCH], labels[n:][: digits.BATCH]) for n in range(0, 1200, 75)]
    planned, called = gh.plan(digits.Model().step, *batches[0]), digits.Model().step
    for batch in batches:
        assert_same_bits(planned(*batch)[0], called(*batch)[0].numpy())


@pytest.mark.large
def test_training_reaches_90_percent_on_held_out_digits():
    from examples import digits

    assert digits.main() >= 0.9


@pytest.mark.large
def test_back_projection_recovers_the_phantoms_densities_away_from_its_edges():
    angles, truth = np.linspace(0, np.pi, 300, endpoint=False), tomography.phantom(128)
    image = tomography.reconstruct(gh.asarray(tomography.scan(angles, 128)), angles).numpy()
    around = np.lib.stride_tricks.sliding_window_view(np.pad(truth, 3), (7, 7))
    flat = np.ptp(around, axis=(2, 3)) < 1e-9
    for density in 0.2, 0.3:  # of the brain, and of its largest tumour
        inside = image[flat & np.isclose(truth, density)]
        assert inside.mean() == pytest.approx(density, abs=0.002)
        assert np.abs(inside - density).max() < 0.05


@pytest.mark.large
def test_the_tomography_script_draws_its_picture(device, tmp_path):
    images = pytest.importorskip("matplotlib.image")
    path = tmp_path / "slice.png"
    printed = run_python(ROOT / "examples/tomography.py", str(path), device=device).stdout
    assert float(printed.split()[-1]) < 0.02
    phantom, _, reconstruction = np.split(images.imread(path)[..., 0], 3, axis=1)
    assert np.corrcoef(phantom.ravel(), reconstruction.ravel())[0, 1] > 0.8
