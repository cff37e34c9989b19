"""A user's kernel as its source defines it, and the program for each way of calling it."""

import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from gpuhal.kernels import signature
from gpuhal.kernels.program import Program
from gpuhal.kernels.signature import Parameter, Storage
from gpuhal.kernels.user import declarations, hazards, macros, portable, vectors, warps
from gpuhal.kernels.user.flow import GROUP_OPERATIONS, Flow
from gpuhal.kernels.user.foreign.common import Translation
from gpuhal.kernels.user.hazards import Hazard
from gpuhal.kernels.user.structs import Struct, Structs
from gpuhal.kernels.user.tokens import position, texts, tokenize
from gpuhal.runtime.dtypes import C_NAMES, DTYPES_BY_NAME, DType

_READ = frozenset(["HAL_GLOBAL", "const"])
THREADS = Parameter("hal_threads", "i64", False, frozenset(), None)
"""How many threads `size=` asked for. The others of the last group do nothing."""
SLOT = Parameter("hal_slot", "u32", True, frozenset(["HAL_GLOBAL"]), None)
"""Where a scalar from the device is reported if it is out of range."""

_MOST_WARNINGS = 8
_MOST_CALLS = 64
_IDS = re.compile(r"\b(hal_(global|group)_id|get_(global|group)_id|blockIdx)\b")
# Code with any of these may count on all the threads of a group.
_KNOWS_GROUPS = re.compile(
    r"\b(HAL_FOR\w*|HAL_LOCAL|HAL_\w*GROUP\w+|HAL_JOIN|hal_(local|group|shuffle)\w+|hal_global_size"
    r"|hal_barrier|barrier|get_(?!global_id)\w+|threadIdx|blockDim|gridDim|asm|__[a-z]\w+)\b|##"
)


@dataclass(frozen=True, slots=True)
class Call:
    """All that a call's arguments decide about the program."""

    types: tuple[tuple[str, DType], ...] = ()
    """A dtype for each type variable that `defines` leaves open."""
    absent: tuple[str, ...] = ()
    """The pointers that are given None."""
    on_device: tuple[tuple[str, DType], ...] = ()
    """The scalars that are given an array, with its dtype."""


class Definition:
    """What is known of a kernel before it is called. `text` is its cleaned source.

    `foreign` is its translation into the dialect, if it was written in OpenCL C or CUDA C.
    """

    def __init__(
        self,
        text: str,
        name: str | None,
        defines: Mapping[str, str],
        foreign: Translation | None = None,
    ) -> None:
        self.foreign = foreign
        tokens = tokenize(text)
        scope = declarations.scan(tokens)
        self._structs = Structs(scope)
        declared = signature.parse(
            text, name, self._structs.spellings, self._stored(scope, {*texts(tokens)}, defines)
        )
        self.name, self.parameters = declared.name, declared.parameters
        self._text, self.defines = text, defines

        names = [each.name for each in self.parameters]
        as_opencl = foreign.is_opencl if foreign else None
        rewritten = portable.rewrite(text, tokens, scope, defines, names, as_opencl)
        self._prologue = rewritten.prologue + (foreign.prologue if foreign else "")
        self._body = signature.with_header_as_macro(rewritten.text, self.name)
        if own := signature.words_in_header(text, self.name) & rewritten.renamed_types:
            raise ValueError(
                f"Kernel {self.name}: the source defines {min(own)}, the type of a parameter, and "
                "so does the dialect or a platform; give it another name"
            )

        self._flows: list[Flow] = []
        with suppress(macros.TooIntricateError, RecursionError):
            self._flows = [Flow(code, self.name) for code in macros.readings(tokens, defines)]
        for flow in self._flows:
            nested = flow.called(lambda each: each.shared_loop is not None) & flow.looping
            if untold := sorted(nested - rewritten.nesting_helpers):
                raise ValueError(
                    f"Kernel {self.name}: {untold[0]} has a HAL_FOR and is called inside another, "
                    "which works only if no macro defines it and its name is used just to call it; "
                    "write `for` in it"
                )

        code = " ".join([self._body, *defines.values()])
        self.least_group_size = 1
        """The fewest threads that a group of `size=` may have."""
        if warps.are_used(self._prologue + code):
            self._prologue, self.least_group_size = warps.header() + self._prologue, warps.SIZE
        counters = re.findall(r"\bHAL_FOR(?:_AS\b\s*\(?\s*(\w*)|(?:_[23]D)?\b)", code)
        # Code that asks for its own place may count on a thread for each element, whatever else
        # the source holds. HAL_FOR is right under any launch, so such code gets them.
        self.loops = bool(counters) and not _IDS.search(code)
        """Whether `HAL_FOR` spreads `size=` over any launch."""
        self.longest_loop = max(map(self._greatest, counters), default=2**63)
        """The greatest length that any of its `HAL_FOR`s can count to."""
        operations = GROUP_OPERATIONS | {"HAL_GROUP_SCRATCH"}
        self.one_dimensional = bool(counters) or any(word in code for word in operations)
        self._counts_threads = not _KNOWS_GROUPS.search(code) and self.least_group_size == 1
        self._counts_threads &= foreign is None  # it is launched in groups that divide its size
        self.needs = cache(self._needs)
        self.struct_of = lru_cache(_MOST_CALLS)(self._struct_of)
        self.program = lru_cache(_MOST_CALLS)(self._program)

    def _stored(
        self, scope: declarations.FileScope, used: Set[str], defines: Mapping[str, str]
    ) -> dict[str, Storage]:
        """Return the types that a parameter may have, or point to, and that are no dtypes."""
        own = {name for each in scope.declarations for name in each.names()}
        stored = (
            {} if own & vectors.TYPES.keys() or not vectors.are_in_dialect(used) else vectors.TYPES
        )
        others = self.foreign.stored if self.foreign else stored
        structs = self._structs.spellings.items()
        return {
            **others,
            **{
                name: self._structs.storage(spelling, defines, others)
                for name, spelling in structs
                if name not in signature.C_SPELLINGS
            },
        }

    def _greatest(self, counter: str) -> int:
        name = self.defines.get(counter, counter)
        dtype = DTYPES_BY_NAME.get(signature.C_SPELLINGS.get(name, name))
        return int(np.iinfo(dtype).max) if dtype and dtype.kind in "iu" else 2**63

    def _needs(self, pointer: str) -> bool:
        """Say whether the kernel follows a pointer that it never tests, so None would crash."""
        verdicts = [flow.needs(flow.kernel, pointer) for flow in self._flows if flow.kernel]
        return bool(verdicts) and all(verdicts)

    # Warnings

    def hazards(self) -> list[str]:
        """Describe the code whose result depends on the device."""
        if self.foreign:
            return [
                f"Kernel {self.name}: {each}" for each in self.foreign.warnings[:_MOST_WARNINGS]
            ]
        outputs = {each.name for each in self.parameters if each.written}
        return self._described(x for f in self._flows for x in hazards.in_any_launch(f, outputs))

    def hazards_in_several_groups(self) -> list[str]:
        return self._described(x for f in self._flows for x in hazards.in_several_groups(f))

    def hazards_in_larger_groups(self) -> list[str]:
        return self._described(x for f in self._flows for x in hazards.in_larger_groups(f))

    def _described(self, found: Iterable[Hazard]) -> list[str]:
        first = sorted({(each.at.offset, each.message) for each in found})[:_MOST_WARNINGS]
        return [f"Kernel {self.name}: {position(self._text, at)}: {text}" for at, text in first]

    # Programs

    def defines_for(self, call: Call) -> dict[str, str]:
        return {**self.defines, **{name: C_NAMES[dtype] for name, dtype in call.types}}

    def dtype_of(self, parameter: Parameter, call: Call) -> DType:
        """Return the dtype of a parameter that is no struct."""
        if not parameter.generic:
            return DTYPES_BY_NAME[parameter.type]
        return dict(call.types).get(parameter.type) or DTYPES_BY_NAME[self.defines[parameter.type]]

    def dtypes(self, call: Call) -> list[tuple[str, DType]]:
        """Return every dtype that a call computes in, each with the name of what has it."""
        found = []
        for each in self.parameters:
            if each.is_struct:
                names = dict.fromkeys(self.struct_of(each, call).types())
                found += [(f"a member of {each.name}", DTYPES_BY_NAME[name]) for name in names]
            else:
                found.append((each.name, self.dtype_of(each, call)))
        return found + list(call.on_device)

    def _struct_of(self, parameter: Parameter, call: Call) -> Struct:
        what = f"Kernel {self.name}: {parameter.name}"
        return self._structs.read(parameter.type, self.defines_for(call), what)

    def _program(self, call: Call) -> Program:
        """Return the program for a call. Its parameters are those that a launch gives.

        So it lacks the absent pointers, has a pointer for a scalar on the device, and has a
        struct's scalars one by one. `SLOT` and `THREADS` come last, if it needs them.
        """
        passed: list[Parameter] = []
        statements: list[str] = []
        on_device, checks = dict(call.on_device), []
        for place, each in enumerate(self.parameters):
            hidden = f"hal_argument{place}"
            if each.name in call.absent:
                statements.append(f"{each.address_space} {each.qualified_type} *{each.name} = 0;")
            elif each.is_struct:
                struct = self.struct_of(each, call)
                members = {f"{hidden}_{n}": kind for n, kind in enumerate(struct.types())}
                passed += [Parameter(*pair, False, frozenset(), None) for pair in members.items()]
                value = struct.initialiser(iter(members))
                statements.append(f"{each.qualified_type} {each.name} = {value};")
            elif (given := on_device.get(each.name)) is not None:
                wanted = self.dtype_of(each, call)
                passed.append(Parameter(hidden, C_NAMES[given], True, _READ, None))
                cast = f"hal_cast({C_NAMES[given]}, {C_NAMES[wanted]}, *{hidden})"
                value = f"*{hidden}" if given is wanted else cast
                value = f"({each.storage.spelling}){value}" if each.storage else value
                statements.append(f"{each.qualified_type} {each.name} = {value};")
                checks += _range_check(f"*{hidden}", given, wanted, place + 1)
            else:
                passed.append(each)
                continue
            statements.append(f"(void){each.name};")
        if checks:
            passed.append(SLOT)
        if self._counts_threads:
            passed.append(THREADS)
            checks.append(f"if (hal_global_id(0) >= {THREADS.name}) return;")
        header = " ".join([signature.header(self.name, passed), *statements, *checks])
        body = f"{self._prologue}#define {signature.HEADER_MACRO} {header}\n{self._body}"
        launched = signature.Signature(self.name, tuple(passed), body)
        return Program(launched, self.defines_for(call), by_user=True)


def _range_check(value: str, given: DType, wanted: DType, code: int) -> list[str]:
    """Return the C that ends a kernel whose integer does not fit its parameter, if it may not."""
    if given.kind not in "iu" or wanted.kind not in "iu":
        return []
    source, target = np.iinfo(given), np.iinfo(wanted)
    tests = [f"{value} < {target.min + 1} - 1"] if source.min < target.min else []
    tests += [f"{value} > {target.max}"] if source.max > target.max else []
    report = f"hal_report({SLOT.name}, {code}, (i64){value}); return;"
    return [f"if ({' || '.join(tests)}) {{ {report} }}"] if tests else []
