"""The steps that assign to slices, rewritten for JAX. The others need only the import changed."""

from benchmarks.programs.catalog import with_import

_plain = with_import("jax.numpy")


def diffusion(heat, spare):
    middle = heat[1:-1, 1:-1]
    around = heat[2:, 1:-1] + heat[:-2, 1:-1] + heat[1:-1, 2:] + heat[1:-1, :-2]
    return spare.at[1:-1, 1:-1].set(middle + 0.2 * (around - 4 * middle)), heat


def wave(pressure, velocity, speed):
    change = speed[1:-1, 1:-1, 1:-1] ** 2 * _plain["laplacian_3d"](pressure)
    velocity = velocity.at[1:-1, 1:-1, 1:-1].add(change)
    return pressure + 0.1 * velocity, velocity, speed


def shallow_water(h, hu, hv):
    return tuple(
        _plain["np"].pad(interior, 1, mode="wrap")
        for interior in _plain["shallow_water_interior"](h, hu, hv)
    )
