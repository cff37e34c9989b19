"""Each rule can fail: a planted kernel, or a planted option, breaks it and no other."""

import pytest

from gpuhal.kernels import signature, source
from gpuhal.kernels.program import Program
from gpuhal.runtime import platforms

ARITHMETIC = """
    HAL_FOR(i, n) {
        y[i] = y[i] * x[i] + x[i + n];
        HAL_GLOBAL f64 *wide = (HAL_GLOBAL f64 *)(y + n) + i;
        wide[0] = hal_sub(f64, hal_mul(f64, wide[0], wide[n]), wide[2 * n]);
        HAL_GLOBAL c64 *pair = (HAL_GLOBAL c64 *)wide + 3 * n;
        pair[0] = hal_mul(c64, pair[0], pair[n]);
    }"""
COPY = """
    HAL_FOR(i, n) {
        HAL_PACK(f32, 4) pack;
        hal_load_pack(pack, x + 4 * i);
        hal_store_pack(pack, y + 4 * i);
    }"""


def planted(body, before=""):
    header = "HAL_KERNEL void planted(HAL_GLOBAL f32 *y, HAL_GLOBAL const f32 *x, i64 n)"
    text = source.clean(f"{before}\n{header} {{\n{body}\n}}", "planted")
    return Program(signature.parse(text, None), {})


@pytest.fixture
def broken(broken):
    return lambda program: list(broken(program))


@pytest.fixture
def plant_options(platform, monkeypatch):
    def plant(changes):
        module = platforms.load(platform)
        assert set(changes) <= set(module._OPTIONS)
        monkeypatch.setattr(module, "_OPTIONS", [changes.get(o, o) for o in module._OPTIONS])

    return plant


def test_a_plain_copy_breaks_no_rule(broken):
    assert broken(planted(COPY)) == []


def test_a_warning_is_caught(broken):
    assert broken(planted("y[0] == x[0];")) == ["warning"]


def test_an_array_in_private_memory_is_caught(broken):
    body = "f32 own[512]; for (i64 k = 0; k < n; ++k) own[k] = x[k]; y[0] = own[(i32)y[1]];"
    assert broken(planted(body)) == ["private memory"]


def test_spilled_registers_are_caught(broken):
    body = """
        HAL_GLOBAL volatile f32 *own = y + 600 * hal_global_id(0);
        f32 live[600];
        HAL_UNROLL
        for (i32 k = 0; k < 600; ++k) live[k] = own[k];
        HAL_UNROLL
        for (i32 k = 0; k < 600; ++k) own[k] = live[599 - k];"""
    assert broken(planted(body)) == ["private memory"]


@pytest.mark.parametrize(
    ("macro", "move", "rule"),
    [
        ("HAL_LOAD_WORD", "pack.at[j] = (p)[j * n]", "narrow loads"),
        ("HAL_STORE_WORD", "(p)[j * n] = pack.at[j]", "narrow stores"),
    ],
)
def test_a_pack_moved_in_pieces_is_caught(broken, macro, move, rule):
    redefined = f"#undef {macro}\n#define {macro}(a, b, p, k) for (i32 j = 0; j < 4; ++j) {move}"
    assert broken(planted(COPY, redefined)) == [rule]


def test_flushing_to_zero_is_caught(broken, vendor, plant_options):
    plant_options(vendor.FLUSH_OPTIONS)
    assert broken(planted(ARITHMETIC)) == ["flush to zero"]


def test_the_dialects_roots_and_quotients_do_not_count_as_flushing(broken):
    assert broken(planted("y[0] = hal_sqrt(f32, x[0]) + hal_tame_div(f32, x[1], x[2]);")) == []


def test_only_the_dialects_guarded_atomic_add_may_flush(broken, platform):
    assert broken(planted("hal_atomic_add(f32, y, x[hal_global_id(0)]);")) == []
    # AMD's keeps subnormals, or else is a loop.
    unguarded = broken(planted("atomicAdd(y, x[hal_global_id(0)]);"))
    assert unguarded == (["flush to zero"] if platform == "cuda" else [])


def test_nothing_is_fused_unless_the_source_asks(examine):
    assert examine(planted(ARITHMETIC)).fused == []
    assert examine(planted("y[0] = hal_fma(f32, x[0], x[1], x[2]);")).fused


def test_contraction_is_caught(examine, platform, vendor, plant_options):
    plant_options(vendor.CONTRACT_OPTIONS)
    listing = examine(planted(ARITHMETIC))
    assert listing.fused
    assert bool(listing.fusable) == (platform == "cuda")


def test_a_float16_result_is_rounded_to_float32_first(examine):
    body = """
        HAL_GLOBAL f16 *own = (HAL_GLOBAL f16 *)y + hal_global_id(0);
        own[0] = hal_narrow(f16, hal_widen(f16, own[0]) * x[hal_global_id(0)]);"""
    assert examine(planted(body)).fused == []
