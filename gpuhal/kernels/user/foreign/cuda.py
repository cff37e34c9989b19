"""Putting a kernel in CUDA C into the dialect.

CUDA and HIP get its functions much as they are, C++ included. OpenCL gets them from lowering.py.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import pairwise

from gpuhal.kernels import signature
from gpuhal.kernels.user import names, warps
from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.foreign import common, cuda_functions, divergence, lowering, namespaces
from gpuhal.kernels.user.foreign.code import (
    INTEGER_WORDS,
    Code,
    Edit,
    after_type,
    declarators,
    spliced,
    words,
)
from gpuhal.kernels.user.foreign.common import Translation
from gpuhal.kernels.user.operands import ASSIGNMENTS
from gpuhal.kernels.user.tokens import Token, Tokens, partner, split, text_at, texts, tokenize

PREDEFINED = {
    "__cplusplus": "201703L",
    "__CUDACC__": "1",
    "__CUDACC_RTC__": "1",
    "__CUDA_ARCH__": "700",
    "__NVCC__": "1",
    "__CUDACC_VER_MAJOR__": "12",
    "__CUDACC_VER_MINOR__": "0",
    **{"and": "&&", "or": "||", "not": "!", "xor": "^"},
}

_OPENCL_WORDS = names.words(
    "constant generic global half kernel local pipe read_only read_write restrict write_only "
    "vec_step barrier event_t"
)
_SPELLINGS = {
    **{name: f"{name}_" for name in _OPENCL_WORDS},
    **{name: storage.spelling for name, storage in cuda_functions.VECTORS.items()},
    **dict.fromkeys(["__restrict", "__restrict__"], "HAL_RESTRICT"),
    **dict.fromkeys(["register", "__noinline__", "__grid_constant__"], ""),
    "warpSize": str(warps.SIZE),
    "nullptr": "0",
}
_STORED = {storage.spelling: storage for storage in cuda_functions.VECTORS.values()}
_IDS = {
    "threadIdx": "hal_local_id",
    "blockDim": "hal_local_size",
    "blockIdx": "hal_group_id",
    "gridDim": "hal_group_count",
}
_NO_COMPLEX = "its header is not at hand; a float2 * takes complex64, and a double2 * complex128"
_REFUSED = {
    r"tex[123]D\w*|surf[123]D\w+|cuda(Texture|Surface)Object_t": (
        "textures are not supported; pass an array, and index and interpolate it in the kernel"
    ),
    r"__half2?|__nv_bfloat16\w*": (
        "the toolkit's headers are not at hand; the dialect has f16 and bf16, with hal_widen"
    ),
    r"cu(Float|Double)?Complex|thrust": _NO_COMPLEX,
    r"curand(State\w*|_\w+)": "cuRAND is not at hand; pass an array from gh.random",
    r"cooperative_groups|this_thread_block|this_grid": (
        "cooperative groups are not at hand; call __syncthreads, or launch a second kernel"
    ),
}
_CPP = frozenset(["template", "class", "operator", "new", "delete", "this", "auto", "decltype"])
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")
_ONLY_C = "and OpenCL has only C; write it as plain functions and structs, with a macro for a type"
_EARLY_RETURN = (
    "some threads may have returned before this barrier, which CUDA allows and OpenCL does not; "
    "put their work under an `if`, and let every thread reach the barrier"
)
_DIVERGENT = (
    "only some of a block's threads may come to this shuffle or vote, and with no warps all must; "
    "call it outside the condition, and use its result inside"
)


def scanned(code: Code) -> list[Declaration]:
    """Return the source's declarations, less those that only the host's code can use."""
    tokens = _with_alignments(namespaces.flattened(common.without_hints(code.tokens())))
    return [each for each in common.scanned(tokens) if _is_for_device(each)]


def translate(code: Code, found: Sequence[Declaration], name: str | None) -> Translation:
    """Return the kernel called `name`, or the only one. A template's name has its arguments."""
    name, _, arguments = (name or "").partition("<")
    kernels = common.kernels(found)
    name = signature.choose([*kernels], name.rpartition("::")[2].strip() or None)
    _refuse_namesakes(code, kernels[name], name, found)
    kernel = _instantiated(code, kernels[name], arguments.rpartition(">")[0])
    types = common.SCALAR_TYPES | cuda_functions.VECTORS.keys() | common.type_names(found)
    needed = common.reached(kernel, [each for each in found if each is not kernels[name]], types)
    everything = [token for each in (*needed, kernel) for token in each.tokens]
    common.refuse_words(code, everything, _REFUSED)
    if "complex" not in types:
        templates = [a for a, b in pairwise(everything) if b.text == "<"]
        common.refuse_words(code, templates, {"complex": _NO_COMPLEX})
    _refuse_variables(code, needed)
    namespaces.refuse_clashes(code, [*needed, kernel], types)

    # Functions that CUDA lacks and OpenCL has, such as `dot`, are the author's own.
    own = {its_name.text for each in needed if (its_name := common.name_of(each))}
    spellings = {x: f"{x}_" for x in own if names.is_taken(x) and not cuda_functions.has(x)}
    types |= {_SPELLINGS[each] for each in types & _SPELLINGS.keys()}
    tokens = common.renamed(everything, _SPELLINGS | spellings)
    tokens = common.with_fixed_widths(_with_c_casts(_as_c(tokens)))
    *needed, kernel = common.scanned(tokens)
    return _Kernel(code, kernel, needed, types).translation(own)


class _Kernel:
    """A kernel and the declarations that it needs, in the spellings that all platforms share."""

    def __init__(
        self, code: Code, kernel: Declaration, needed: Sequence[Declaration], types: Set[str]
    ) -> None:
        self._code, self._kernel, self._needed, self._types = code, kernel, needed, types
        self._tokens = [token for each in (*needed, kernel) for token in each.tokens]
        self._helpers = _by_name(needed)
        self._parameters = common.Parameters(needed, _STORED)
        self._is_dynamic = any(_is_extern_shared(self._tokens, n) for n in range(len(self._tokens)))

    def translation(self, own: Set[str]) -> Translation:
        code, used = self._code, {*texts(self._tokens)}
        refusals = {}
        paths = divergence.Divergence(self._kernel, self._helpers)
        if at := next((x for x in self._tokens if x.text in ("asm", "__asm__")), None):
            reason = code.message(at, "inline PTX runs only on CUDA; write it in C")
            refusals = dict.fromkeys(["HAL_HIP", "HAL_OPENCL"], reason)
        problems = [
            *(
                (at, f"this is C++, {_ONLY_C}")
                for at in _cpp(self._needed, self._tokens, self._types)
            ),
            *(
                (at, divergence.LOCKSTEP)
                for at in divergence.in_lockstep([*self._needed, self._kernel])
            ),
            *((x, _EARLY_RETURN) for x in [paths.first({"__syncthreads"}, after_return=True)] if x),
            *((at, _DIVERGENT) for at in [paths.first(cuda_functions.WARP_WORDS)] if at),
        ]
        lowered: list[Token] = []
        try:
            lowered = [] if problems or refusals else self._for_opencl(own)
        except lowering.RecursiveError as error:
            problems.append((error.args[0], "OpenCL has no recursion; write a loop"))
        if problems:
            refusals["HAL_OPENCL"] = code.message(*problems[0])

        pieces: list[str | Tokens]
        if lowered:  # the types and constants serve both
            shared = [x for each in self._needed if not _is_code(each) for x in self._data(each)]
            rest = [x for each in self._needed if _is_code(each) for x in each.tokens]
            pieces = [
                shared,
                "#if HAL_OPENCL\n",
                lowered,
                "#else\n",
                self._for_cpp(rest),
                "#endif\n",
            ]
        else:
            every = (each.tokens if _is_code(each) else self._data(each) for each in self._needed)
            pieces = [self._for_cpp([token for each in every for token in each])]
        text = "".join(x if isinstance(x, str) else code.written(_finished(x)) for x in pieces)
        its_name = common.name_of(self._kernel)
        return Translation(
            its_name.text if its_name else "",
            text,
            self._parameters.stored,
            is_opencl=False,
            prologue=cuda_functions.prologue(used - own | {*re.findall(r"hal_cuda_\w+", text)}),
            refusals=refusals,
            takes_extern_shared=self._is_dynamic,
        )

    def _kernel_tokens(self) -> list[Token]:
        parameters = [
            [*words("HAL_GLOBAL" * ("*" in texts(each)), each[0]), *each]
            for each in self._parameters.of(self._kernel)
        ]
        if self._is_dynamic:
            parameters.append(words(f"HAL_LOCAL u8 *{lowering.DYNAMIC}", self._kernel.body()[0]))
        return common.kernel_tokens(self._kernel, parameters)

    def _data(self, declaration: Declaration) -> list[Token]:
        """Return a type or a constant as both C and C++ take it."""
        tokens, outline = declaration.tokens, declaration.outline()
        if _is_variable(declaration):
            marks = ["const", "static", "__constant__", "__device__"]
            head = declaration.outermost[outline.index("=")]
            plain = common.renamed(tokens[:head], dict.fromkeys(marks, ""))
            return [*words("hal_c", tokens[0]), *plain, *tokens[head:]]
        if "{" not in outline or _CPP & {*texts(tokens)} or "__device__" in texts(tokens):
            return tokens
        pointers = {x.specifiers.start for x in declarators(tokens, self._types) if x.stars}
        tokens = spliced(
            tokens, [(n, n, words("HAL_GLOBAL", tokens[n])) for n in pointers if n > 1]
        )
        tag, kind = common.tag_of(declaration), outline[outline[0] == "typedef"]
        if tag and tag not in declaration.names():
            tokens += words(f"typedef {kind} {tag} {tag};", tokens[-1])
        return tokens

    def _for_cpp(self, tokens: Tokens) -> list[Token]:
        tokens = [*tokens, *self._kernel_tokens()]
        # Its words may come in any order, and get one spelling here.
        edits: list[Edit] = []
        for each in declarators(tokens, self._types):
            if {"extern", "__shared__"} <= {*texts(specifiers := tokens[each.specifiers])}:
                rest = common.renamed(specifiers, {"extern": "", "__shared__": ""})
                start = [Token("extern __shared__", specifiers[0].offset), *rest]
                edits.append((each.specifiers.start, each.specifiers.stop, start))
                edits.append(
                    (each.name + 1, each.name + 3, [Token("[]", tokens[each.name].offset)])
                )
            elif "__shared__" in texts(specifiers) and each.start == each.specifiers.stop:
                plain = common.renamed(specifiers, {"static": ""})  # which `__shared__` implies
                edits.append((each.specifiers.start, each.specifiers.stop, plain))
        return cuda_functions.with_warp_calls(spliced(tokens, edits))

    def _for_opencl(self, own: Set[str]) -> list[Token]:
        externs = [each for each in self._needed if "__shared__" in each.outline()]
        functions = []
        for tokens in (
            *(x.tokens for found in self._helpers.values() for x in found),
            self._kernel_tokens(),
        ):
            body = texts(tokens).index("{") + 1
            inner = [x.tokens for x in externs if {*x.names()} & {*texts(tokens[body:])}]
            tokens = [*tokens[:body], *(x for each in inner for x in each), *tokens[body:]]
            functions.append(cuda_functions.with_overloads(tokens, own))
        types = self._types | {lowering.HOISTED_TYPE}
        memory, functions = lowering.with_shared_memory_hoisted(
            functions, types, cuda_functions.WARP_WORDS
        )
        tables = {
            each.tokens[x.name].text: lowering.Variable(lowering.CONSTANT, x.axes)
            for each in filter(_is_variable, self._needed)
            for x in declarators(each.tokens, types)
        }
        structs = (x.tokens for x in self._needed if not _is_code(x) and not _is_variable(x))
        members = {
            each[x.name].text for each in structs for x in declarators(each, types) if x.stars
        }
        helpers = _by_name(common.scanned([token for each in functions[:-1] for token in each]))
        written = lowering.Lowering(helpers, types, tables, members).kernel(functions[-1])
        return [*memory, *cuda_functions.with_warp_calls(lowering.with_boolean_tests(written))]


def _by_name(found: Sequence[Declaration]) -> Mapping[str, Sequence[Declaration]]:
    functions = defaultdict(list)
    for each in found:
        if (name := common.name_of(each)) and each.body():
            functions[name.text].append(each)
    return dict(functions)


# Choosing the code


def _with_alignments(tokens: Tokens) -> list[Token]:
    edits: list[Edit] = []
    for place, token in enumerate(tokens):
        if token.text in ("__align__", "alignas"):
            stop = partner(tokens, place + 1) + 1
            edits.append((place, place + 1, words("__attribute__((aligned", token)))
            edits.append((stop, stop, words("))", tokens[stop - 1])))
    return spliced(tokens, edits)


def _is_for_device(declaration: Declaration) -> bool:
    outline = {*declaration.outline()}
    if common.name_of(declaration) or "operator" in outline:
        return bool(outline & {"__device__", "__global__", "constexpr"})
    marks = {"typedef", "using", "const", "constexpr", "__constant__", "__device__", "__shared__"}
    return bool(outline & marks) or ("{" in outline and "=" not in outline)


def _is_code(declaration: Declaration) -> bool:
    outline = declaration.outline()
    is_specialisation = outline[0] == "template" and outline[-3:-1] == [">", "("]
    return bool(
        common.name_of(declaration) or is_specialisation or {"operator", "__shared__"} & {*outline}
    )


def _is_variable(declaration: Declaration) -> bool:
    outline = declaration.outline()
    return "=" in outline and not _is_code(declaration) and "template" not in outline


def _is_extern_shared(tokens: Tokens, place: int) -> bool:
    near = texts(tokens[max(place - 2, 0) : place + 3])
    return tokens[place].text == "__shared__" and "extern" in near


def _refuse_namesakes(
    code: Code, kernel: Declaration, name: str, found: Sequence[Declaration]
) -> None:
    for each in found:
        if each is not kernel and each.body() and {"__global__", name} <= {*each.outline()}:
            raise code.refusal(
                each.tokens[0],
                f"several kernels are called {name}, as overloads, as specialisations or in "
                "namespaces; give each a name of its own",
            )


def _refuse_variables(code: Code, needed: Sequence[Declaration]) -> None:
    for each in needed:
        outline = {*each.outline()}
        is_static_shared = "__shared__" in outline and "extern" not in outline
        is_unset = outline & {"__constant__", "__device__"} and "=" not in outline
        is_state = "__device__" in outline and not outline & {
            "const",
            "constexpr",
            "__constant__",
            "[",
        }
        if is_static_shared or ((is_unset or is_state) and not _is_code(each)):
            raise code.refusal(
                each.tokens[0],
                "a variable at file scope must be a constant with an initialiser; make this one a "
                "parameter of the kernel, or declare shared memory in a function",
            )


def _instantiated(code: Code, kernel: Declaration, arguments: str) -> Declaration:
    """Return a kernel that is a template with these arguments put in, and any other as it is."""
    tokens = kernel.tokens
    is_template = tokens[0].text == "template"
    stop = texts(tokens).index(">") if is_template else 0
    declared = [texts(split(each, "=")[0]) for each in split(tokens[2:stop], ",") if each]
    values = [" ".join(texts(each)) for each in split(tokenize(arguments), ",") if each]
    if len(values) != len(declared):
        name = tokens[kernel.function_name() or 0].text
        wanted = f"{name}<{', '.join(x[-1] for x in declared)}>" if is_template else name
        raise code.refusal(tokens[0], f"name this kernel as in name={wanted!r}, with its arguments")
    given = {
        name: value if kind[0] in ("class", "typename") else f"(({' '.join(kind)})({value}))"
        for (*kind, name), value in zip(declared, values, strict=True)
    }
    return common.scanned(common.renamed(tokens[stop + is_template :], given))[0]


# C++ that has a spelling in C


def _as_c(tokens: Tokens) -> list[Token]:
    edits: list[Edit] = []
    for place, token in enumerate(tokens):
        if token.text == "using" and text_at(tokens, place + 2) == "=":
            stop = place + texts(tokens[place:]).index(";")
            edits += [
                (place, place + 3, words("typedef", token)),
                (stop, stop, [tokens[place + 1]]),
            ]
        elif token.text == "constexpr" and text_at(tokens, place - 1) != "if":
            following = (x.text for x in tokens[place:] if x.text in ("=", "(", ";"))
            edits += [(place, place + 1, words("const", token))] * (next(following, "") == "=")
    return spliced(tokens, edits)


def _with_c_casts(tokens: Tokens) -> list[Token]:
    """Write `float(x)` and `static_cast<float>(x)` as `((float)(x))`."""
    edits: list[Edit] = []
    for place, token in enumerate(tokens):
        if token.text in _CASTS and ">" in (ahead := texts(tokens[place : place + 16])):
            bracket = place + ahead.index(">")
            if text_at(tokens, bracket + 1) != "(":
                continue
            edits += [
                (place, place + 2, words("((", token)),
                (bracket, bracket + 1, words(")", token)),
            ]
        elif (token.text in common.SCALAR_TYPES or token.text in INTEGER_WORDS) and (
            text_at(tokens, place + 1) == "("
            and text_at(tokens, place + 2) not in ("*", "&", ")")
            and text_at(tokens, place - 1) != "operator"
        ):
            bracket = place
            edits.append((place, place + 1, words(f"(({token.text})", token)))
        else:
            continue
        stop = partner(tokens, bracket + 1) + 1
        edits.append((stop, stop, words(")", tokens[stop - 1])))
    return spliced(tokens, edits)


def _cpp(needed: Sequence[Declaration], tokens: Tokens, types: Set[str]) -> Iterator[Token]:
    """Yield the first token of each piece of C++."""
    for place, token in enumerate(tokens):
        is_scope = token.text == ":" == text_at(tokens, place + 1)
        after = after_type(tokens, place, types)
        is_reference = after > place and text_at(tokens, after) == "&"
        is_reference &= text_at(tokens, place - 1) in ("(", ",", ";", "{", "}") and text_at(
            tokens, after + 2
        ) in (",", ")", "=")
        if token.text in _CPP or token.text == "constexpr" or is_scope or is_reference:
            yield token
    for each in needed:
        if not _is_code(each):
            yield from (
                x for x in each.tokens[1:] if x.text == "__device__" and "=" not in each.outline()
            )
        elif common.name_of(each):
            yield from (token for token in each.parameters() if token.text == "=")


def _finished(tokens: Tokens) -> list[Token]:
    """Give the ids and the shifts the meaning that they have on NVIDIA's hardware."""
    edits: list[Edit] = []
    for place, token in enumerate(tokens):
        axis = text_at(tokens, place + 2)
        if token.text in _IDS and text_at(tokens, place + 1) == "." and axis in ("x", "y", "z"):
            call = f"((u32){_IDS[token.text]}({'xyz'.index(axis)}))"
            edits.append((place, place + 3, words(call, token)))
    return common.with_shifts(spliced(tokens, edits), _saturating_shift)


def _saturating_shift(left: Tokens, operator: Token, count: Tokens) -> Sequence[Token]:
    is_call = any(
        a.is_word and b.text == "(" and a.text[:4] not in ("hal_", "HAL_")
        for a, b in pairwise(count)
    )
    once = "_ONCE" * (is_call or bool({"++", "--", *ASSIGNMENTS} & {*texts(count)}))
    times = "*=" if "=" in operator.text else "*"
    end = f", {times}, {int(operator.text[0] == '>')})"
    middle = words(f", {operator.text},", operator)
    return [
        *words(f"HAL_SHIFT{once}(", [*left, operator][0]),
        *left,
        *middle,
        *count,
        *words(end, [operator, *count][-1]),
    ]
