"""Kernels that a seeded generator writes give the bits that ordinary Python gives."""

import random

import numpy as np
import pytest

from tests.python_kernels.oracle import agreed, from_text
from tests.support import sample

SIZE = 23
VARIABLES = {"int32": ["m", "n"], "uint8": ["u"], "float32": ["s", "t"], "int": ["p"]}
ARRAYS = {"int32": "whole", "uint8": "small", "float32": "real"}


class Author:
    """Writes kernels in which each variable keeps its type, and no access can fail."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice
        self.loops = 0

    def expression(self, kind, depth=2):
        def of(other=kind):
            return self.expression(other, depth - 1)

        if depth <= 0:
            return self.pick([*VARIABLES[kind], *(["i", "(i - 9)"] if kind == "int" else [])])
        forms = [
            lambda: f"({of()} if {self.test(depth - 1)} else {of()})",
            lambda: f"{self.pick(['min', 'max'])}({of()}, {of()})",
            lambda: f"({of()} {self.pick(['and', 'or'])} {of()})",
            lambda: f"{self.pick(['abs', '-'])}({of()})",
            of,
        ]
        if kind == "int":
            forms.append(lambda: f"(({of()} {self.pick('+-*&|^')} {of()}) % {self.pick([7, -50])})")
            forms.append(lambda: f"({of()} {self.pick(['// 3', '// -2', '>> 1', '+ 1'])})")
            forms.append(lambda: f"int({of('uint8')})")
            return self.pick(forms)()
        symbols = ["+", "-", "*", "//", "%"]
        symbols += ["/"] if kind == "float32" else ["&", "|", "^", "<<", ">>"]
        others = [of, of, lambda: of("uint8"), lambda: self.pick("237")]
        others += [lambda: of("int")] * (kind != "uint8") + [lambda: "0.1"] * (kind == "float32")
        forms += [lambda: f"({of()} {self.pick(symbols)} {self.pick(others)()})"] * 5
        forms += [lambda: f"{ARRAYS[kind]}[{of('int')} % {2 * SIZE} - {SIZE}]"] * 2
        forms.append(lambda: f"np.{kind}({of(self.pick(['int32', 'uint8']))})")
        return self.pick(forms)()

    def test(self, depth=1):
        kinds = self.pick(
            [[each] * 2 for each in VARIABLES] + [["int", "uint8"], ["int", "float32"]]
        )
        left, right = (self.expression(each, depth) for each in kinds)
        plain = f"{left} {self.pick(['<', '<=', '>', '>=', '==', '!='])} {right}"
        if depth <= 0:
            return plain
        return self.pick(
            [plain, f"not {plain}", f"{plain} {self.pick(['and', 'or'])} {self.test(0)}"]
        )

    def block(self, depth, count=3, in_loop=False):
        return ["  " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        what = self.pick(["set"] * 3 + ["swap", "jump", "add"] + ["if", "for", "while"] * depth)
        self.loops += 1
        if what == "if":
            yes, no = (self.block(depth - 1, 2, in_loop) for _ in range(2))
            return [f"if {self.test()}:", *yes, "else:", *no]
        if what == "for":
            ends = f"{self.expression('int', 1)} % 5, {self.pick(['4', '-2, -1', '9, 3'])}"
            head = f"for k{self.loops} in range({ends}):", f"  p = k{self.loops}"
            return [*head, *self.block(depth - 1, in_loop=True)]
        if what == "while":
            w = f"w{self.loops}"
            head = f"{w} = 0", f"while {w} < 3 and ({self.test()}):", f"  {w} += 1"
            return [*head, *self.block(depth - 1, in_loop=True)]
        if what == "jump" and in_loop:
            return [f"if {self.test()}: {self.pick(['break', 'continue'])}"]
        if what == "swap":
            return ["m, n, s, t = n, m + n, t, s"]
        if what == "add":
            return [f"sums[{self.expression('int', 1)} % 4] += {self.expression('int32')}"]
        kind = self.pick([*VARIABLES])
        return [f"{self.pick(VARIABLES[kind])} = {self.expression(kind, 3)}"]

    def kernel(self):
        lines = [
            "def f(integers, floats, sums, whole, small, real):",
            "  for i in gh.parallel(len(whole)):",
            "    m, n, u, s, t, p = whole[i], whole[-i] >> 27, small[i], real[i], real[i - 1], i",
            *("  " + each for each in self.block(2, 6)),
            "    integers[i, 0], integers[i, 1], integers[i, 2], integers[i, 3] = m, n, u, p",
            "    floats[i, 0], floats[i, 1] = s, t",
        ]
        return "\n".join(lines)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(k, marks=pytest.mark.wide) for k in range(2, 12))]
)
def test_a_generated_kernel_agrees_with_ordinary_python(seed):
    outputs = np.zeros((SIZE, 4), "int64"), np.zeros((SIZE, 2), "float32"), np.zeros(4, "int32")
    inputs = [sample(SIZE, dtype, seed) for dtype in ARRAYS]
    assert agreed(from_text(Author(seed).kernel()), *outputs, *inputs).any()
