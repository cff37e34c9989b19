"""Making the kernels of elementwise.h for one op, given the kinds and dtypes of its operands."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from gpuhal.engines import walk
from gpuhal.kernels import signature, source
from gpuhal.kernels.program import Program, has_many_registers
from gpuhal.kernels.variant import MOST_VARIANTS, Variant
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import C_NAMES, DType, bits_name

ARRAY, UNIFORM, SCALAR = range(3)  # a uniform is one element of device memory, read once
OperandForm = tuple[int, DType]

CPU_TILE, CPU_ROW = 256, 4096
"""The steps in a tile of a CPU's strided kernel, and of its kernel for rows."""


@cache
def _kernels() -> str:
    return source.read(Path(__file__).with_name("elementwise.h"))


class Kernels:
    """`declared` has each operand's type and name, the `outputs` first. See `Elementwise`."""

    def __init__(
        self,
        name: str,
        declared: Sequence[Sequence[str]],
        outputs: int,
        code: str,
        setup: str,
        headers: Sequence[Path],
        in_place: bool,
        raw: bool,
    ) -> None:
        self._name, self._declared, self._outputs = name, declared, outputs
        self._headers, self._in_place, self._raw = headers, in_place, raw
        self._statements = {"EW_CODE": " ".join(code.split()), "EW_SETUP": " ".join(setup.split())}
        self._loaded = lru_cache(MOST_VARIANTS)(self._load)

    def build(
        self,
        context: Context,
        dtype: DType,
        forms: tuple[OperandForm, ...],
        index: DType | None = None,
        rows: walk.Rows | None = None,
    ) -> tuple[Variant, int, int]:
        """Return a kernel of elementwise.h, its pack, and how many packs it has in flight."""
        arrays = sum(kind == ARRAY for kind, _ in forms)
        kind = "contiguous" if index is None else "strided" if rows is None else "rows"
        if context.capabilities.cpu_shape:
            pack, in_flight = _cpu_pack(kind, forms, rows), 1
        else:  # few operands leave registers for more loads in flight
            pack = gpu_pack(forms)
            roomy = arrays <= 3 and (pack < 16 or has_many_registers(context.capabilities))
            in_flight = 2 if index is None and roomy else 1
        parameters, defines = self._describe(dtype, forms)
        sizes = {"EW_PACK": pack, "EW_IN_FLIGHT": in_flight}
        if index is not None:
            defines["EW_INDEX"] = C_NAMES[index]
            sizes |= {"EW_ARRAYS": arrays, "EW_TABLE": walk.table_length(arrays + 1)}
        if rows is not None:
            defines |= {"EW_STEP(k)": _by_slot(rows.steps), "EW_INNER(k)": _by_slot(rows.inner)}
            sizes |= {"EW_GROUP": rows.group, "EW_TILE": CPU_ROW, "EW_IN_PLACE": +self._in_place}
        defines |= {name: str(size) for name, size in sizes.items()}
        variant = self._loaded(context, f"{self._name}_{kind}", parameters, tuple(defines.items()))
        return variant, pack, in_flight

    def _describe(self, dtype: DType, forms: tuple[OperandForm, ...]) -> tuple[str, dict[str, str]]:
        """Return the operands' parameter list, and the defines that elementwise.h expects."""
        generic = [
            form[1] for form, each in zip(forms, self._declared, strict=True) if each[0] == "T"
        ]
        as_bits = self._raw and all(stored == dtype for stored in generic)
        types = {"T": bits_name(dtype.itemsize) if as_bits else C_NAMES[dtype]}
        if not self._raw:
            types["W"] = C_NAMES[dtypes.wide(dtype)]
        lists: dict[str, list[str]] = {"READ": [], "WRITTEN": [], "FRESH": [], "CONSTANT": []}
        parameters, slot = [], 0
        for place, ((kind, stored), (declared, name)) in enumerate(
            zip(forms, self._declared, strict=True)
        ):
            own = types.get(declared, declared)
            memory = own if as_bits and declared == "T" else C_NAMES[stored]
            entry = (
                f"X({name}, {slot}, {memory}, {own}, {'EW_KEEP' if own == memory else 'hal_cast'})"
            )
            if place < self._outputs:
                roles = ["WRITTEN", "READ" if self._in_place else "FRESH"]
                parameters.append(f"HAL_GLOBAL {memory} *{name}_data")
            else:
                roles = ["READ" if kind == ARRAY else "CONSTANT"]
                pointer = f"HAL_GLOBAL const {memory} *{name}_data"
                parameters.append(f"{memory} {name}_data[1]" if kind == SCALAR else pointer)
            for role in roles:
                lists[role].append(entry)
            slot += kind == ARRAY
        macros = {f"EW_{role}(X)": " ".join(entries) for role, entries in lists.items()}
        raw = {"EW_RAW": str(int(self._raw))}
        return ", ".join(parameters), types | macros | self._statements | raw

    def _load(
        self, context: Context, kernel: str, parameters: str, defines: tuple[tuple[str, str], ...]
    ) -> Variant:
        text = _kernels().replace("EW_OPERANDS", parameters).replace("EW_NAME", self._name)
        text = "\n".join([*map(source.read, self._headers), text])
        updated = {
            f"{name}_data": 2 for _, name in self._declared[: self._outputs] if self._in_place
        }
        return Variant(Program(signature.parse(text, kernel), dict(defines)), context, updated)


def _by_slot(values: Sequence[int]) -> str:
    return f"({''.join(f'k == {k} ? {value} : ' for k, value in enumerate(values) if value)}0)"


def gpu_pack(forms: Sequence[OperandForm]) -> int:
    return 16 // max(dtype.itemsize for kind, dtype in forms if kind == ARRAY)


def _cpu_pack(kind: str, forms: Sequence[OperandForm], rows: walk.Rows | None) -> int:
    """A short pack lets arithmetic overlap with memory, but it must fill the unrolled vectors."""
    if rows:
        return 64 * rows.group
    narrow = any(dtype.itemsize < 4 for role, dtype in forms if role == ARRAY)
    return CPU_TILE if kind == "strided" else 128 if narrow else 64
