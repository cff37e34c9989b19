"""What the suite launches in the GPU shape, and the small covers derived from that.

The full PoCL run writes the record (see `ci.derived`). Slower rungs read it to learn which programs
exist and which few tests exercise them all, so no list of kernels or tests is kept by hand.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from gpuhal.kernels.program import ITEMSIZES, Program
from gpuhal.kernels.signature import Parameter, Signature

ROOT = Path(__file__).resolve().parent.parent
PATH = ROOT / ".cache" / "launches.json"
COMMAND = "python -m pytest -p ci.derived --record-launches -n 2 --gpuhal-device cpu/gpu-shape"

_FLOAT64 = {"type f64", "type c128", "dialect f64", "dialect c128"}
# On a simulator, about this many threads, or bytes of arrays, take as long as compiling one
# program.
_THREADS_PER_COMPILE = 10_000
_BYTES_PER_COMPILE = 400_000


class NoRecordError(Exception):
    """The record is missing or stale. The message has the command that makes one."""


def everything() -> bool:
    """Say whether the rungs should leave nothing out for the sake of time."""
    return os.environ.get("GPUHAL_CI_EVERYTHING") == "1"


def _sources(*folders: str) -> Iterator[Path]:
    for folder in folders:
        for parent, _, names in os.walk(ROOT / folder):  # it does not follow gpuhal's links
            yield from (Path(parent, name) for name in names if name.endswith((".py", ".h")))


def stamp() -> str:
    """Digest the files that decide what is launched, and how that is recorded."""
    digest = hashlib.sha256()
    for path in sorted([*_sources("gpuhal", "ops", "tests"), ROOT / "ci" / "record.py"]):
        digest.update(f"{path.relative_to(ROOT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


@cache
def _headers() -> frozenset[str]:
    return frozenset(path.name for path in _sources("gpuhal", "ops") if path.suffix == ".h")


def is_product(program: Program) -> bool:
    """Say whether the program comes from one of gpuhal's own files, and not from a test."""
    files = re.findall(r'^#line \d+ "(.*)"', program.signature.body, re.MULTILINE)
    return files[-1] in _headers()


def is_elementwise(program: Program) -> bool:
    """Say whether the program is an op on the elementwise engine, named `<op>_<layout>`."""
    return is_product(program) and any(each.name == "out0" for each in program.signature.parameters)


def _types(program: Program) -> dict[str, str]:
    """Return the types that a program is compiled for, by the name of a define or a parameter."""
    types = {key: value for key, value in program.defines.items() if value in ITEMSIZES}
    if is_elementwise(program):
        types |= {p.name: p.type for p in program.signature.parameters if p.name in ("out0", "in0")}
    return types


def label(program: Program) -> str:
    """Name a program uniquely, and readably enough to pick with `-k`."""
    types = _types(program).values()
    text = repr((program.signature.name, program.signature.body, sorted(program.defines.items())))
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return "-".join([program.signature.name, *types, digest])


def _engine(program: Program) -> str:
    name = program.signature.name
    return f"elementwise_{name.rpartition('_')[2]}" if is_elementwise(program) else name


def program_features(program: Program) -> set[str]:
    """Return what compiling the program tries out. A cover has each feature at least once.

    Those of a product's kernel are its name, the width of each of its types, and each define that
    picks an algorithm or a layout. A test's own kernel counts for the parts of the dialect it uses.
    """
    types = _types(program)
    if not is_product(program):
        words = set(re.findall(r"\b(?:hal|HAL)_\w+", program.signature.body))
        words -= {word for word in words if word.endswith(("_", "_buffer"))}  # parameters
        return {f"dialect {word}" for word in words} | {f"dialect {t}" for t in types.values()}
    engine = _engine(program)
    found = {engine} | {f"type {name}" for name in types.values()}
    found |= {f"{engine} {key} of {ITEMSIZES[name]} bytes" for key, name in types.items()}
    found |= {
        f"{engine} {key}={value}"
        for key, value in program.defines.items()
        if key not in types and re.fullmatch(r"\w+", value)
    }
    if is_elementwise(program):
        found.add(f"op {program.signature.name.rpartition('_')[0]}")
        if re.search(r"value\d+ = hal_cast", program.signature.body):
            found.add(f"{engine} with a cast")
    return found


def launch_features(program: Program, groups: int, scalars: Sequence[object]) -> set[str]:
    """Return what one launch tries out. Kernels branch on whether their integers are zero."""
    if not is_product(program):
        return set()
    engine = _engine(program)
    names = [each.name for each in program.signature.parameters if not each.pointer]
    return {f"{engine} in {'one group' if groups == 1 else 'several groups'}"} | {
        f"{engine} in mode {value}"
        if name == "mode"
        else f"{engine} {name} {'!=' if value else '=='} 0"
        for name, value in zip(names, scalars, strict=True)
        if not isinstance(value, bytes)
    }


def cover(
    offers: Mapping[str, Set[str]],
    cost: Callable[[str, Sequence[str]], float],
    chosen: Sequence[str] = (),
) -> list[str]:
    """Extend `chosen` until it has every feature on offer, taking the best value first.

    `cost` gets a candidate and those chosen so far.
    """
    picked = list(chosen)
    missing = set().union(*offers.values()).difference(*(offers[name] for name in picked))
    while missing:
        useful = sorted(name for name in offers if not missing.isdisjoint(offers[name]))
        picked.append(max(useful, key=lambda n: len(missing & offers[n]) / cost(n, picked)))
        missing -= offers[picked[-1]]
    for name in picked[len(chosen) :]:  # later picks can make an early one needless
        if offers[name] <= set().union(*(offers[other] for other in picked if other != name)):
            picked.remove(name)
    return picked


@dataclass
class Usage:
    """What one test launched."""

    programs: set[str] = field(default_factory=set)
    features: set[str] = field(default_factory=set)
    threads: int = 0
    nbytes: int = 0


@dataclass
class Record:
    """Programs by their `label`, and tests by their id less the device."""

    stamp: str
    programs: dict[str, Program] = field(default_factory=dict)
    tests: dict[str, Usage] = field(default_factory=dict)

    def features(self) -> set[str]:
        """Return the features of all the tests."""
        return set().union(*(usage.features for usage in self.tests.values()))

    def covering_tests(self, allowed: Set[str], required: Set[str]) -> set[str]:
        """Return the required tests, and cheap others that give all the allowed ones' features."""
        offers = {name: self.tests[name].features for name in allowed & self.tests.keys()}
        # A device with no float64 emulates such tests, so they count only for what no other has.
        doubles = {name for name, features in offers.items() if features & _FLOAT64}
        plain = set().union(*(offers[name] for name in offers.keys() - doubles))
        offers |= {name: offers[name] - plain for name in doubles}

        @cache
        def compiled(picked: tuple[str, ...]) -> set[str]:
            return set().union(*(self.tests[name].programs for name in picked))

        def cost(name: str, picked: Sequence[str]) -> float:
            usage = self.tests[name]
            running = usage.threads / _THREADS_PER_COMPILE + usage.nbytes / _BYTES_PER_COMPILE
            return 0.1 + len(usage.programs - compiled(tuple(picked))) + running

        return {*required, *cover(offers, cost, sorted(required & offers.keys()))}

    def covering_programs(self) -> list[str]:
        """Return few programs that have, between them, the features of all."""
        offers = {name: program_features(program) for name, program in self.programs.items()}
        return sorted(cover(offers, lambda name, picked: 1))

    def merge(self, other: Self) -> None:
        """Take in what another process recorded."""
        self.programs |= other.programs
        self.tests |= other.tests

    def dumps(self) -> str:
        """Return the record as JSON."""
        return json.dumps(asdict(self), default=sorted)

    @classmethod
    def loads(cls, text: str) -> Self:
        """Read what `dumps` wrote."""
        data = json.loads(text)
        programs = {name: _program(each) for name, each in data["programs"].items()}
        tests = {
            name: Usage(set(t["programs"]), set(t["features"]), t["threads"], t["nbytes"])
            for name, t in data["tests"].items()
        }
        return cls(data["stamp"], programs, tests)

    def save(self) -> None:
        """Replace the checkout's record."""
        PATH.parent.mkdir(exist_ok=True)
        partial = PATH.with_suffix(f".{os.getpid()}")
        partial.write_text(self.dumps(), "utf-8")
        partial.replace(PATH)


def _program(data: dict[str, Any]) -> Program:
    signature = data["signature"]
    parameters = tuple(
        Parameter(**each | {"qualifiers": frozenset(each["qualifiers"])})
        for each in signature["parameters"]
    )
    return Program(Signature(signature["name"], parameters, signature["body"]), data["defines"])


def load() -> Record:
    """Return the checkout's record, which must be fresh unless GPUHAL_CI_ALLOW_STALE=1."""
    cure = f"The full PoCL run makes it:\n    {COMMAND}"
    try:
        record = Record.loads(PATH.read_text("utf-8"))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NoRecordError(f"There is no usable record of launches ({error}). {cure}") from error
    if record.stamp != stamp() and os.environ.get("GPUHAL_CI_ALLOW_STALE") != "1":
        raise NoRecordError(
            f"The code or the tests have changed since {PATH} was written. {cure}\n"
            "To try something out with the old record, set GPUHAL_CI_ALLOW_STALE=1."
        )
    return record
