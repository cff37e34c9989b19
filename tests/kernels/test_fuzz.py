"""Seeded fuzzing of the parsers: each input is read rightly, or refused in our own words."""

import random

import pytest

import gpuhal as gh
from gpuhal.kernels import signature, source
from gpuhal.kernels.program import Program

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
            types = {p.type: "f32" for p in kernel._signature.parameters if p.generic}
            Program(kernel._signature, types).arguments()
            kernel._signature.body.encode()
        except ValueError as error:
            messages.append(str(error))
    assert [text for text in messages if not text.startswith("Kernel") or len(text) > 500] == []
    assert 0 < len(messages) < rounds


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
