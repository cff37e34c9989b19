"""`HAL_FOR` gives one answer on every device, or its source gets a warning."""

import re
import warnings

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal

NESTED = gh.Kernel("""
#define EACH_COLUMN(c) HAL_FOR_AS(i32, c, n)
HAL_FUNCTION void add(HAL_GLOBAL i32 *y, i64 n, i32 amount);
HAL_FUNCTION void add_twice(HAL_GLOBAL i32 *y, i64 n) { add(y, n, 50); add(y, n, 50); }
HAL_FUNCTION void add(HAL_GLOBAL i32 *y, i64 n, i32 amount) { HAL_FOR(c, n) y[c] += amount; }
HAL_KERNEL void nested(HAL_GLOBAL i32 *y, HAL_GLOBAL i32 *shared, i64 n) {
    HAL_FOR(r, n) HAL_FOR(c, n) y[r * n + c] = 1;
    HAL_FOR(r, n) {
        EACH_COLUMN(c) {
            if (c > r) break;
            HAL_FOR(k, 2) y[r * n + c] += 10;
        }
        add_twice(y + r * n, n);
    }
    add(shared, n, 7);
}""")


@pytest.mark.parametrize("launch", [{"size": 70}, {"grid": 3, "block": 4}, {"grid": 1, "block": 1}])
def test_an_inner_loop_runs_whole_also_in_a_macro_or_a_helper(launch):
    y, shared = gh.zeros((70, 70), "int32"), gh.zeros(70, "int32")
    NESTED(y, shared, 70, **launch)
    assert_equal(y, 101 + 20 * np.tri(70, dtype="int32"))
    assert_equal(shared, np.full(70, 7, "int32"))


@pytest.mark.large
def test_nested_loops_longer_than_a_group():
    y = gh.zeros((512, 512), "int32")
    NESTED(y, gh.zeros(512, "int32"), 512, size=512)
    assert_equal(y, 101 + 20 * np.tri(512, dtype="int32"))


@pytest.mark.host_only
def test_an_inner_loop_that_cannot_be_told_so_is_refused():
    source = """
    #define DEFINE(name) HAL_FUNCTION void name(HAL_GLOBAL i32 *y) { HAL_FOR(c, 4) y[c] = 1; }
    DEFINE(row)
    HAL_KERNEL void f(HAL_GLOBAL i32 *y) { %s row(y); }"""
    gh.Kernel(source % "")
    with pytest.raises(ValueError, match="row has a HAL_FOR and is called inside another"):
        gh.Kernel(source % "HAL_FOR(r, 4)")


def test_a_narrow_counter_serves_under_any_launch_or_is_refused():
    kernel = gh.Kernel("""HAL_KERNEL void count(HAL_GLOBAL i32 *y, i64 n) {
        HAL_FOR_AS(u8, i, n) hal_atomic_add(i32, y + i, 1);
    }""")
    y = gh.zeros(256, "int32")
    kernel(y, 255, grid=70, block=4)
    kernel(y, 255, grid=5, block=4)
    kernel(y, -1, size=200)
    assert y.numpy().tolist() == [2] * 255 + [0]
    with pytest.raises(ValueError, match="size=256 is above 255"):
        kernel(y, 256, size=256)


def test_a_kernel_that_knows_nothing_of_groups_gets_exactly_the_threads_asked_for():
    kernel = gh.Kernel("HAL_KERNEL void mark(HAL_GLOBAL i32 *y) { y[hal_global_id(0)] += 1; }")
    y = gh.zeros(600, "int32")
    kernel(y, size=300)
    kernel(y, size=5, block=4)
    kernel(y, grid=2, block=4)
    assert y.numpy().tolist() == [3] * 5 + [2] * 3 + [1] * 292 + [0] * 300


def source(body, before=""):
    start = "HAL_KERNEL void f(HAL_GLOBAL f32 *y, HAL_GLOBAL const f32 *x, i64 n) {"
    return f"{before}\n{start}\n{body}\n}}"


HELPERS = """#define SKIP(test) if (test) return
HAL_FUNCTION f32 positive(f32 x) { if (x < 0) return 0; return x; }
HAL_FUNCTION void meet(void) { hal_barrier(); }"""


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("HAL_FOR(i, n) {\n if (i % 100 == 0) return; //!\n y[i] = 1; }", "`return`.*`continue`"),
        ("HAL_FOR(i, n) for (;;)\n return; //!", "`return`"),
        ("HAL_FOR(i, n) {\n SKIP(x[i] < 0); //!\n y[i] = 1; }", "`return`"),
        ("#if HAL_CPU\nfor (;;) {\n#else\nHAL_FOR(i, n) {\n#endif\n return; } //!", "`return`"),
        ("HAL_FOR_AS(i32, i, n) if (x[i]) y[i] = 1;\n else break; //!", "`break`.*`continue`"),
        ("HAL_FOR(i, n) { if (x[i]) goto end; } //!\n end: ;", "`goto`"),
        ("HAL_FOR(i, n) { y[i] = 1; i++; } //!", "`i` is changed"),
        ("HAL_FOR(i, n) { y[i] = 1; meet(); } //!", "`meet` needs every thread"),
        (
            "HAL_GROUP_SCRATCH(f32, s);\nHAL_FOR(i, n) y[i] = hal_group_sum(f32, x[i], s); //!",
            "`hal_group_sum` needs every thread",
        ),
        ("f32 sum = 0; HAL_FOR(i, n) { sum += x[i];\n y[i] = sum; } //!", "`sum` carries"),
        ("i32 kept = 0; HAL_FOR(i, n) if (x[i]) y[kept++] = x[i]; //!", "`kept` carries"),
        (
            "f32 last = 0; HAL_FOR(i, n) { f32 d = x[i] - last;\n y[i] = d; //!\n last = x[i];}",
            "`last` carries",
        ),
        ("HAL_FOR(i, n) if (i) y[i] = y[i - 1] + x[i]; //!", "another iteration reads it"),
        ("HAL_FOR(i, n) if (x[i] > 0) y[0] += x[i]; //!", r"all threads write `y\[0\]`.*atomic"),
        ("f32 sum = 0; HAL_FOR(i, n) sum += x[i];\n *y = sum; //!", "all threads write `y`"),
        ("HAL_LOCAL f32 tile[64]; HAL_FOR(k, 64) tile[k] = 0; //!", "only a part of its `tile`"),
        ("if (hal_global_id(0) == 0) HAL_FOR(i, n) y[i] = 1; //!", "all must reach it"),
        ("i64 row = hal_group_id(0);\n HAL_FOR(c, row) y[c] = 1; //!", "all must reach it"),
        (
            "i64 r = hal_global_id(0); if (r > 9) return;\n HAL_FOR(c, n) y[r * n + c] = 1; //!",
            "all must reach it",
        ),
    ],
    ids=lambda value: "" if "//!" in value else value,
)
def test_code_whose_result_depends_on_the_device_is_named_by_its_line(body, words):
    text = source(body, HELPERS)
    line = text[: text.index("//!")].count("\n") + 1
    with pytest.warns(gh.KernelWarning, match=f"Kernel f: kernel:{line}: .*{words}") as caught:
        gh.Kernel(text)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.host_only
def test_a_warning_names_the_header_that_holds_the_helper(tmp_path):
    helper = "\nHAL_FUNCTION void fill(HAL_GLOBAL f32 *y) { HAL_FOR(i, 9)\n if (y[i]) return; }"
    (tmp_path / "fill.h").write_text(helper)
    (tmp_path / "main.h").write_text(source("fill(y);", '#include "fill.h"'))
    with pytest.warns(gh.KernelWarning, match=re.escape("fill.h:3: `return`")):
        gh.Kernel.from_file(tmp_path / "main.h")


@pytest.mark.host_only
@pytest.mark.parametrize(
    "body",
    [
        "HAL_FOR(i, n) { if (x[i] < 0) continue; y[i] = positive(x[i]); }",
        "if (n < 0) return; HAL_FOR(i, n) y[i] = 1; return;",
        "if (hal_global_id(0) >= n) return; HAL_FOR(i, n) y[i] = 1;",
        "HAL_FOR(i, n) { for (;;) break; do { break; } while (1); switch (i) { case 0: break; } }",
        "HAL_FOR(i, n) { HAL_FOR(k, n) if (x[k]) break; }",
        "HAL_FOR(i, n) { if (x[i]) goto next; y[i] = 1; next: ; }",
        "HAL_FOR(i, n) {\n#if 0\n return;\n#endif\n}",
        "f32 sum = 0; HAL_FOR(i, n) sum += x[i]; hal_atomic_add(f32, y, sum);",
        "f32 sum = 0; HAL_FOR(i, n) sum += x[i]; y[hal_global_id(0)] = sum;",
        "HAL_GROUP_SCRATCH(f32, s); f32 sum = 0; HAL_FOR(i, n) sum += x[i];"
        "sum = hal_group_sum(f32, sum, s); if (hal_local_id(0) == 0) y[hal_group_id(0)] = sum;",
        "f32 best = 0; HAL_FOR(i, n) { y[i] = x[i]; if (x[i] > best) best = x[i]; }",
        "f32 t = 0; i32 k = 0; HAL_FOR(i, n) { t = 0; for (k = 0; k < 3; ++k) t += k; y[i] = t; }",
        "HAL_FOR(i, n) { f32 sum = 0; HAL_FOR(k, n) { sum += x[k]; y[i * n + k] = sum; } }",
        "HAL_FOR(i, n) { HAL_GLOBAL f32 *row = y + 2 * i; *row++ = 1; row[0] += 1; }",
        "HAL_FOR(i, n) if (i % 2 == 0) y[i] += y[i + 1];",
        "HAL_FOR(i, n) { if (i == 0) y[n] += 1; if (x[i] == 5) y[n + 1] = i; y[n + 2] = 1; }",
        "HAL_FOR(i, n) for (i32 i = 0; i < 3; ++i) {}",
        "HAL_LOCAL u32 bins[4]; HAL_FOR(i, n) bins[(i32)x[i]] = 1; meet();",
    ],
)
def test_sound_code_gets_no_warning(body):
    with warnings.catch_warnings(record=True, action="always") as caught:
        gh.Kernel(source(body, HELPERS))
    assert caught == []


@pytest.mark.host_only
@pytest.mark.parametrize("body", ["*y = (1; if )", "if (n) {} else if ]", "_Pragma ) HAL_FOR"])
def test_a_control_with_no_head_is_left_to_the_compiler(body):
    assert gh.Kernel(source(body)).name == "f"


def test_a_barrier_between_loops_is_for_one_group_only():
    body = "HAL_FOR(i, n) y[i] = x[i];\nhal_barrier();\nHAL_FOR(i, n) y[n + i] = y[n - 1 - i];"
    kernel, y = gh.Kernel(source(body)), gh.zeros(6, "float32")
    kernel(y, [1, 2, 3], 3, grid=1, block=2)
    assert y.numpy().tolist() == [1, 2, 3, 3, 2, 1]
    with pytest.warns(gh.KernelWarning, match="kernel:4: `hal_barrier` waits for one group only"):
        kernel(y, [1], 1, size=0)


def test_group_memory_that_a_larger_block_would_overrun_is_named(device):
    kernel = gh.Kernel(source("HAL_LOCAL f32 tile[HAL_GROUP_SIZE]; (void)tile;"))
    y, most = gh.zeros(1, "float32"), device.capabilities.max_group_size
    kernel(y, [1], 1, size=1)
    if most <= 256 and not device.capabilities.cpu_shape:
        pytest.skip("no group is larger than the default")
    with pytest.warns(gh.KernelWarning, match="kernel:3: .*sized by HAL_GROUP_SIZE"):
        kernel(y, [1], 1, grid=0, block=min(most, 257))
