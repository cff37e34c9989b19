"""The one-pass scan. No OpenCL device may run it, so it is in no record of launches."""

from pathlib import Path

import pytest

from gpuhal.kernel import signature, source
from gpuhal.kernel.program import Program
from gpuhal.kernel.variant import define_text
from gpuhal.ops.reductions import chain
from gpuhal.ops.reductions.launching import value_types
from gpuhal.runtime.dtypes import COMPLEX128, FLOAT16, FLOAT32, INT32, INT64


@pytest.mark.parametrize(
    ("stored", "result", "product"),
    [
        (FLOAT32, FLOAT32, False),
        (FLOAT16, FLOAT16, True),
        (INT32, INT64, False),
        (COMPLEX128, COMPLEX128, True),
    ],
    ids=str,
)
def test_chain_compiles_cleanly(broken, stored, result, product):
    kernel = signature.parse(source.read(Path(chain.__file__).with_suffix(".h")), "scan_chain")
    defines = chain.defines(value_types(stored, result, result, scaled=product), product=product)
    assert not broken(Program(kernel, {name: define_text(v) for name, v in defines.items()}))
