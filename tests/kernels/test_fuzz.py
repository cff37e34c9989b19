"""Seeded fuzzing of the parsers: each input is read rightly, or refused in our own words."""

import random

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import signature, source
from gpuhal.kernels.user.definition import Call

pytestmark = [
    pytest.mark.host_only,
    pytest.mark.parametrize("rounds", [500, pytest.param(6000, marks=pytest.mark.stress)]),
]

TYPES = {"f32": "f32", "unsigned int": "u32", "double": "f64", "T": "T", "signed char": "i8"}
GAPS = [" ", " ", "\t", "\n", "\r\n", "\r", " \\\n", "/**/", "/* é, (x)\n# { */", "// ) '\n"]
DECOYS = [
    "",
    "// HAL_KERNEL void decoy() {\n",
    '#define TEXT "HAL_KERNEL void decoy() { /*"\n',
    "#define LONG /* a\n */ 1 /* b\n */ HAL_KERNEL\n",
    "HAL_KERNEL void other(U x) { { '}'; \"}\"; } }\n",
]
FRAGMENTS = [*"(){}[]*,;#\"'/\\\n\r\0 éT9\ufeff\ud800", "/*", "*/", "const", "HAL_KERNEL", "void"]
FRAGMENTS += ["typedef", "#define T", '\n#include "a"\n', "HAL_GLOBAL", "9" * 30]


def some_kernel(draw):
    """Return a source, and for each parameter its name, type, being written, and length."""
    words, wanted = ["HAL_KERNEL", "void", "f", "("], []
    for place in range(draw.randrange(5)):
        spelling, name = draw.choice(list(TYPES)), f"p{place}"
        pointer, const = draw.random() < 0.5, draw.random() < 0.5
        length = None if pointer else draw.choice([None, "3"])
        before = [spelling, *["const"] * const, *["HAL_GLOBAL"] * pointer]
        draw.shuffle(before)
        after = ["*", *draw.sample(["const", "HAL_RESTRICT"], draw.randrange(3))] * pointer
        words += [*[","] * bool(place), *" ".join(before).split(), *after, name]
        words += ["[", length, "]"] if length else []
        wanted.append((name, TYPES[spelling], pointer and not const, length))
    text = "".join(word + draw.choice(GAPS) for word in [*words, ")", "{", "marker", "}"])
    return draw.choice(DECOYS) + text + "\n" + draw.choice(DECOYS), wanted


def damaged(draw, text, fragments):
    for _ in range(draw.randrange(1, 4)):
        place = draw.randrange(len(text) + 1)
        text = text[:place] + draw.choice(fragments) + text[place + draw.choice([0, 0, 1, 9]) :]
    return text


def test_a_signature_is_read_however_it_is_laid_out(rounds):
    draw = random.Random(1)
    for _ in range(rounds):
        text, wanted = some_kernel(draw)
        found = signature.parse(source.clean(text, "fuzz"), "f")
        assert [(p.name, p.type, p.written, p.length) for p in found.parameters] == wanted, text
        # The body stays on its line, below one #line.
        lines = [len(each.split("marker")[0].splitlines(True)) for each in (text + "x", found.body)]
        ends = [each.split("marker")[0][-1] in "\r\n" for each in (text, found.body)]
        assert lines[1] + ends[1] == lines[0] + ends[0] + 1, text


def test_damaged_source_is_read_or_refused_clearly(rounds):
    draw, messages = random.Random(2), []
    for _ in range(rounds):
        try:
            kernel = gh.Kernel(damaged(draw, some_kernel(draw)[0], FRAGMENTS), name="f")
            types = {p.type: np.dtype("f4") for p in kernel._definition.parameters if p.generic}
            program = kernel._definition.program(Call((*types.items(),)))
            program.arguments()
            program.signature.body.encode()
        except ValueError as error:
            messages.append(str(error))
    assert [text for text in messages if not text.startswith("Kernel") or len(text) > 500] == []
    assert 0 < len(messages) < rounds


RICH = """
#define EACH(i, n) HAL_FOR(i, n)
#define NAME(a) a##_part
#ifndef TAPS
#define TAPS 2
#endif
typedef unsigned int uint;
typedef struct Gain { f32 by[TAPS], bias; } Params;
static const float WEIGHTS[] = {1, M_PI};
enum { FIRST, SECOND = 2 };
static inline f32 clamp(f32 x) { return x < 0 ? 0 : sqrtf(x); }
HAL_FUNCTION inline void NAME(last)(void);
HAL_FUNCTION void row(HAL_GLOBAL f32 *y, long long n) { HAL_FOR_AS(i32, c, n) y[c] = 1ULL; }
HAL_KERNEL void f(HAL_GLOBAL f32 *y, HAL_GLOBAL const f32 *x, Params p, uint n) {
    HAL_LOCAL f32 tile[HAL_GROUP_SIZE];
    f32 sum = 0;
#if HAL_CPU
    EACH(i, n) {
#else
    HAL_UNROLL EACH(i, n - 1) {
#endif
        switch (i) { case 1: break; default: ++sum; }
        if (x) sum += clamp(x[i]); else if (i) continue; else do { row(y + i, n); } while (0);
        end: *y++ = (f32)sum * p.by[0];
    }
    hal_barrier();
}"""


@pytest.mark.filterwarnings("ignore::gpuhal.KernelWarning")
def test_a_damaged_body_is_read_or_refused_clearly(rounds):
    draw, messages = random.Random(4), []
    fragments = [*FRAGMENTS, *RICH.split(), "\n#else\n", "\n#endif\n", "\n#\n", "=", "++", "."]
    for _ in range(rounds):
        try:
            read = gh.Kernel(damaged(draw, RICH, fragments), name="f")._definition
            read.needs("x"), read.hazards_in_several_groups(), read.hazards_in_larger_groups()
            read.program(Call(tuple((p.type, np.dtype("f4")) for p in read.parameters)))
        except ValueError as error:
            messages.append(str(error))
    assert [text for text in messages if not text.startswith("Kernel") or len(text) > 500] == []
    assert 0 < len(messages) < rounds / 2


def test_a_damaged_spec_names_a_device_that_fits_it_or_is_refused_clearly(rounds):
    draw, real = random.Random(3), gh.device()
    specs = [real.spec, f"{real.platform}:{real.capabilities.kind}", "cpu/gpu-shape", "hip:1"]
    fragments = [*":/-_.,+ \t\n\0019²٣Kİ\ud800", "", "cpu", "/gpu-shape", "9" * 70]
    messages, found = {}, {}
    for _ in range(rounds // 5):
        spec = damaged(draw, draw.choice(specs), fragments)
        try:
            found[spec.strip().lower()] = gh.device(spec)
        except (ValueError, gh.PlatformUnavailableError) as error:
            messages[spec] = str(error)
    assert [text for spec, text in messages.items() if repr(spec) not in text] == []
    for spec, device in found.items():
        name, _, selector = spec.removesuffix("/gpu-shape").partition(":")
        assert name in (device.platform, "cpu")
        if selector.isdigit():
            assert device.spec.startswith(f"{name}:{int(selector)}")
        else:
            assert selector in f"{device.capabilities.kind} {device.name} {device.driver}".lower()
