"""Reading the recorded results of TensorFlow and PyTorch. README.md describes the format."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.support import assert_same_bits, to_host

ERRORS = {
    "argument": ValueError,
    "division_by_zero": ZeroDivisionError,
    "dtype": TypeError,
    "empty": ValueError,
    "index": IndexError,
    "overlap": ValueError,
    "shape": ValueError,
}


@cache
def arrays(family):
    with np.load(Path(__file__).with_name(f"{family}.npz")) as file:
        return dict(file)


@dataclass
class Case:
    family: str
    record: dict

    def __getattr__(self, name):
        if name.startswith("_") or name not in self.record:
            raise AttributeError(name)
        return self.record[name]

    def _load(self, part):
        stored = arrays(self.family)
        return {name: stored[key].copy() for name, key in self.record.get(part, {}).items()}

    @property
    def inputs(self):
        return self._load("inputs")

    @property
    def outputs(self):
        return self._load("outputs")

    @property
    def raises(self):
        """The exception that the record's error calls for, or None."""
        return ERRORS[self.record["error"]] if "error" in self.record else None

    def compare(self, got, want):
        got = to_host(got)
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if "bitwise" in self.tags or want.dtype.kind in "biu":
            assert_same_bits(got, want)
        else:
            exact = np.result_type(want.dtype, np.float64)
            tolerance = {"rtol": self.record.get("rtol", 0), "atol": self.record.get("atol", 0)}
            np.testing.assert_allclose(got.astype(exact), want.astype(exact), **tolerance)


def records(family):
    listed = json.loads(Path(__file__).with_name(f"{family}.json").read_text())
    return [Case(family, record) for record in listed]


def cases(*families):
    """Parametrize a test's `case` over whole families."""
    found = [case for family in families for case in records(family)]
    return pytest.mark.parametrize("case", found, ids=lambda case: case.id)
