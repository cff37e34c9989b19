"""Faults planted in kernels are caught, and the same kernels without them are not."""

import numpy as np
import pytest

import gpuhal as gh
from ci.simulator import control

CUDA = control.vendor() == "cuda"


def run(body, *, count=256, grid=1, block=256, dtype="i32", **defines):
    """Run a kernel over `x`, which starts as 0, 1, 2, ..., with `i` as the thread's id."""
    start = f"HAL_KERNEL void planted(HAL_GLOBAL {dtype} *x) {{ const i32 i = hal_local_id(0);"
    kernel = gh.Kernel(f"{start}\n{body}}}", defines=defines)
    x = gh.asarray(np.arange(count, dtype=f"{dtype[0]}4"))
    kernel(x, grid=grid, block=block)
    return x.numpy()


def test_the_two_vendors_have_their_own_warp_sizes(device):
    assert device.capabilities.subgroup_size == (32 if CUDA else 64)


def test_a_hard_coded_warp_size_gives_a_wrong_answer():
    # Both give all ones. Each warp's first lane has no lower neighbour, and keeps its own value.
    steps = "i32 lower = hal_shuffle_up(i, 1); x[i] = i % WARP == 0 ? 1 : i - lower;"
    sums = """
        i32 sum = 1;
        for (i32 distance = 1; distance < WARP; distance *= 2) {
            i32 lower = hal_shuffle_up(sum, distance);
            if (i % HAL_SUBGROUP_SIZE >= distance) sum += lower;
        }
        x[i] = sum == i % HAL_SUBGROUP_SIZE + 1;
    """
    for source in steps, sums:
        assert (run(source, WARP="HAL_SUBGROUP_SIZE") == 1).all()
    assert (run(steps, WARP=64) == 1).all() == (not CUDA)
    assert (run(sums, WARP=32) == 1).all() == CUDA


REVERSE = "HAL_LOCAL i32 row[256]; row[i] = x[i]; BARRIER; x[i] = row[255 - i];"


def test_a_missing_barrier_is_a_race():
    assert run(REVERSE, BARRIER="hal_barrier()").tolist() == list(range(255, -1, -1))
    with pytest.raises(gh.DeviceError, match=r"gpuhal_planted.*shared memory.*no barrier between"):
        run(REVERSE, BARRIER="(void)0")


def test_overwriting_what_others_have_yet_to_read_is_a_race():
    body = REVERSE + "row[i] = 0;"
    with pytest.raises(gh.DeviceError, match="no barrier between"):
        run(body, BARRIER="hal_barrier()")


def test_reading_beside_shared_atomics_is_a_race():
    body = """
        HAL_LOCAL u32 count;
        if (i == 0) count = 0;
        hal_barrier();
        hal_local_atomic_add(u32, &count, 1);
        BARRIER;
        x[i] = count;
    """
    assert (run(body, BARRIER="hal_barrier()") == 256).all()
    with pytest.raises(gh.DeviceError, match="atomically updates"):
        run(body, BARRIER="(void)0")


@pytest.mark.parametrize("barrier", ["(void)0", "hal_barrier()"])
def test_threads_and_groups_run_in_both_orders(barrier):
    body = "BARRIER; x[0] = (i32)hal_global_id(0);"
    last_writers = {run(body, grid=2, block=128, BARRIER=barrier)[0] for _ in range(100)}
    assert last_writers == {0, 127, 128, 255}


@pytest.mark.parametrize(
    "body",
    [
        "if (i < 100) hal_barrier();",
        "if (i >= 100) return; hal_barrier();",
        "if (i % 2) hal_barrier(); else hal_barrier();",
        "for (i32 k = 0; k <= i / 64; ++k) hal_barrier();",
    ],
)
def test_a_divergent_barrier_is_refused_by_line(body):
    with pytest.raises(gh.DeviceError, match=r"divergent barrier.* waits at \S+:2\b"):
        run(body)


def test_a_shuffle_that_some_lanes_skip_is_caught():
    body = "if (i % 2) x[i] = hal_shuffle_up(i, 1);"
    if CUDA:
        with pytest.raises(gh.DeviceError, match=r"mask is 0xffffffff, but .* 0xaaaaaaaa"):
            run(body)
    else:
        assert (run(body)[1::2] == 0x7F7F7F7F).all()


def test_a_partial_last_warp_may_shuffle():
    body = "HAL_GROUP_SCRATCH(i32, scratch); x[i] = hal_group_sum(i32, x[i], scratch);"
    assert (run(body, count=77, block=77) == sum(range(77))).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[i + 1] = 0;", "writes 4 bytes out of bounds, at offset 1024 of an allocation of 1024"),
        ("x[i] = x[i - 1];", "reads 4 bytes out of bounds, at offset -4"),
        ("hal_atomic_add(i32, x + 256, 1);", "atomically updates 4 bytes out of bounds"),
        ("x[(i64)i << 40] = 0;", "out of bounds, at 0x.*, in no allocation"),
        ("HAL_LOCAL i32 row[256]; row[i + 16] = 0;", "writes 4 bytes out of bounds"),
    ],
)
def test_an_overrun_is_caught_and_the_device_goes_on(body, message):
    with pytest.raises(gh.DeviceError, match=message):
        run(body)
    assert (run("x[i] = 5;") == 5).all()


@pytest.mark.parametrize("width", [8, 16])
@pytest.mark.parametrize("move", ["to[0] = from[0]", "from[0] = to[0]"])
def test_a_misaligned_wide_access_is_caught_by_line(width, move):
    body = f"WORD *to = (WORD *)x, *from = (WORD *)(x + SHIFT); {move};"
    word = f"hal_bytes{width}"
    assert sorted(run(body, block=1, WORD=word, SHIFT=4)[:8]) != list(range(8))
    with pytest.raises(gh.DeviceError, match=rf"misaligned access at \S+:2: .* of {width}"):
        run(body, block=1, WORD=word, SHIFT=width // 8)


def test_shared_memory_is_poisoned_for_each_group():
    body = "HAL_LOCAL i32 row[128]; x[hal_global_id(0)] = row[i]; row[i] = 0;"
    assert (run(body, grid=2, block=128) == 0x7F7F7F7F).all()


def test_too_much_shared_memory_does_not_compile(device):
    body = "HAL_LOCAL i32 row[COUNT]; row[COUNT - 1 - i] = 3; x[i] = row[COUNT - 1 - i];"
    most = device.capabilities.local_memory_bytes // 4
    assert (run(body, COUNT=most) == 3).all()
    with pytest.raises(gh.CompileError, match="too much shared memory"):
        run(body, COUNT=most + 1)


def test_a_compile_error_has_the_authors_file_and_line(tmp_path):
    path = tmp_path / "mine.h"
    path.write_text("HAL_KERNEL void f(HAL_GLOBAL i32 *x) {\n\n    HAL_FOR(i, nonesuch) {}\n}")
    with pytest.raises(gh.CompileError, match=r"mine\.h:3:.*nonesuch"):
        gh.Kernel.from_file(path)(gh.zeros(1, "int32"), size=1)


def test_a_kernel_that_a_guard_removes_does_not_disturb_the_others(driver):
    source = "#if 0\nHAL_KERNEL void gone() {}\n#endif\nHAL_KERNEL void kept() {}"
    image = driver.compiler.compile(driver.compiler.prelude + source).image
    assert driver.load(image, "kept", 0).max_group_size == 1024
    with pytest.raises(gh.DeviceError, match="no kernel gone"):
        driver.load(image, "gone", 0)


def test_arithmetic_is_not_contracted_and_keeps_subnormals():
    body = "f32 a = x[1] + 0x1p-12f; x[0] = a * a - (1 + 0x1p-11f); x[1] = x[3] * 0x1p-149f;"
    assert run(body, dtype="f32", block=1)[:2].tolist() == [0, 3 * 2.0**-149]


def test_only_the_hardwares_atomic_add_flushes_subnormals():
    body = "hal_native_atomic_add(x, 0x1p-149f); x[1] = 0; hal_atomic_add(f32, x + 1, 0x1p-149f);"
    assert run(body, dtype="f32", block=1)[:2].tolist() == [0, 2.0**-149]


@pytest.mark.parametrize(("name", "oracle"), [("sinpi", np.sin), ("cospi", np.cos)])
def test_functions_of_half_turns(name, oracle):
    got = run(f"x[i] = {name}((x[i] - 128) / 16);", dtype="f32")
    np.testing.assert_allclose(got, oracle(np.pi * np.arange(-128, 128) / 16), atol=1e-7)
