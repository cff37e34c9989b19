"""Structs as arguments, which come from NumPy's structured scalars.

The members travel one by one, and the kernel's first statement puts them together. So the padding
of neither the compiler nor NumPy matters.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from gpuhal.kernels.signature import C_SPELLINGS, Storage
from gpuhal.kernels.user import macros
from gpuhal.kernels.user.declarations import Declaration, FileScope
from gpuhal.kernels.user.tokens import Token, partner, split, texts
from gpuhal.runtime.dtypes import DTYPES_BY_NAME

_MOST_VALUES = 4096  # a device allows fewer, and says so at the launch
_DEEPEST = 16
_OWN_LAYOUT = {"__attribute__", "HAL_ALIGNED", "alignas", "__align__"}


@dataclass(frozen=True)
class Member:
    name: str
    type: "str | Struct"
    """A dialect type or another struct."""
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Struct:
    """The members of a struct, as its source declares them."""

    spelling: str
    """What C calls the type."""
    members: tuple[Member, ...]
    size: int
    """How many scalars it holds in all."""

    def types(self) -> Iterator[str]:
        """Yield the dialect type of each scalar in it."""
        for each in self.members:
            for _ in range(prod(each.shape)):
                yield from each.type.types() if isinstance(each.type, Struct) else [each.type]

    def initialiser(self, values: Iterator[str]) -> str:
        """Return the C that builds it from expressions for its scalars."""

        def filled(kind: str | Struct, shape: tuple[int, ...]) -> str:
            if shape:
                return "{" + ", ".join(filled(kind, shape[1:]) for _ in range(shape[0])) + "}"
            return kind.initialiser(values) if isinstance(kind, Struct) else next(values)

        return "{" + ", ".join(filled(each.type, each.shape) for each in self.members) + "}"

    def dtype(self, *, align: bool = False) -> np.dtype[np.void]:
        fields = [(each.name, _dtype_of(each.type, align), each.shape) for each in self.members]
        return np.dtype(fields, align=align)

    def checked(self, value: object, what: str) -> np.void:
        """Return a structured scalar as one of `dtype()`, if its fields are the members."""
        if not (isinstance(value, np.void | np.ndarray) and value.dtype.names and value.size == 1):
            raise TypeError(
                f"{what}: expected a NumPy structured scalar of {self.dtype()}, "
                f"got {getattr(value, 'dtype', type(value).__name__)}"
                + (f" with shape {value.shape}" if isinstance(value, np.ndarray) else "")
            )
        self._require_fields(value.dtype, what)
        # NumPy copies fields by position, whatever their offsets and byte order.
        converted: np.void = np.asarray(value).astype(self.dtype()).flat[0]
        return converted

    def _require_fields(self, given: np.dtype[Any], what: str) -> None:
        names, wanted = list(given.names or ()), [each.name for each in self.members]
        if names not in (wanted, [f"f{place}" for place in range(len(wanted))]):  # NumPy's default
            raise TypeError(
                f"{what}: {self.spelling} has the members {', '.join(wanted)}, in that order; "
                f"got {', '.join(names) or given}"
            )
        for member, name in zip(self.members, names, strict=True):
            field, where = given[name], f"{what}.{member.name}"
            if isinstance(member.type, Struct):
                member.type._require_fields(field.base, where)
            declared = _dtype_of(member.type)
            is_same = isinstance(member.type, Struct) or field.base.newbyteorder("=") == declared
            if not is_same or field.shape != member.shape:
                raise TypeError(
                    f"{where}: expected {np.dtype((declared, member.shape))}, got {field}"
                )

    def scalars(self, value: np.void) -> Iterator[np.generic]:
        """Yield the scalars of a `checked` value, in the order of `types`."""
        for member in self.members:
            for each in np.asarray(value[member.name]).flat:
                yield from member.type.scalars(each) if isinstance(member.type, Struct) else [each]


def _dtype_of(kind: str | Struct, align: bool = False) -> np.dtype[Any]:
    return kind.dtype(align=align) if isinstance(kind, Struct) else DTYPES_BY_NAME[kind]


class Structs:
    """The structs that a source defines at file scope."""

    def __init__(self, scope: FileScope) -> None:
        self._scope = scope
        self._definitions: dict[str, list[Declaration]] = {}
        self._aliases: dict[str, list[list[str]]] = {}
        self.spellings: dict[str, str] = {}
        """For each way to write a struct's type in a signature, the one that C accepts."""
        for each in scope.declarations:
            outline = each.outline()
            is_typedef = outline[0] == "typedef"
            if outline[is_typedef : is_typedef + 1] != ["struct"] or "{" not in outline:
                if is_typedef and len(outline) > 3:
                    self._aliases.setdefault(outline[-2], []).append(outline[1:-2])
                continue
            if each.function_name() is not None:
                continue
            tag = outline[outline.index("{") - 1]
            names = [f"struct {tag}"] if tag.isidentifier() and tag != "struct" else []
            if names:
                self.spellings.setdefault(tag, names[0])
            names += each.names() if is_typedef else []
            for name in names:
                self._definitions.setdefault(name, []).append(each)
                self.spellings[name] = name
        for alias, (meaning, *_) in self._aliases.items():
            if (target := " ".join(meaning)) in self._definitions:
                self._definitions[alias], self.spellings[alias] = self._definitions[target], alias

    def read(self, spelling: str, defines: Mapping[str, str], what: str, depth: int = 0) -> Struct:
        """Return a struct, with the types and lengths that `defines` give its members."""
        definition, *others = self._definitions[spelling]
        tokens, refusal = definition.tokens, f"{what}: {spelling} cannot be an argument, since"
        if definition.has_directives or any(texts(x.tokens) != texts(tokens) for x in others):
            raise ValueError(f"{refusal} an #if decides its members")
        if depth > _DEEPEST:
            raise ValueError(f"{refusal} it nests above the limit of {_DEEPEST} deep")
        start, members, size = texts(tokens).index("{"), [], 0
        for line in filter(None, split(tokens[start + 1 : partner(tokens, start)], ";")):
            kind: str | Struct | None = None
            for declarator in split(line, ","):
                words, shape = self._declarator(declarator, defines)
                if kind is None:
                    kind = self._type(words[:-1], defines, what, depth)
                    words = words[-1:]
                if not (kind and shape is not None and len(words) == 1 and words[0].isidentifier()):
                    raise ValueError(
                        f"{refusal} `{' '.join(texts(line))[:80]}` is not a scalar, a struct or an "
                        "array of fixed length, of a type that is the same on every platform"
                    )
                members.append(Member(words[0], kind, shape))
                size += prod(shape) * (kind.size if isinstance(kind, Struct) else 1)
                if size > _MOST_VALUES:
                    raise ValueError(f"{refusal} it is above the limit of {_MOST_VALUES} values")
        if not members:
            raise ValueError(f"{refusal} it has no members")
        return Struct(spelling, tuple(members), size)

    def storage(
        self, spelling: str, defines: Mapping[str, str], vectors: Mapping[str, Storage]
    ) -> Storage:
        """Return how an array of a struct lies in memory, as far as its source shows."""
        words = {word for each in self._definitions[spelling] for word in texts(each.tokens)}
        if _OWN_LAYOUT & words:
            return Storage(spelling, "", alignment=1 if "packed" in words else 16)
        try:
            layout = self.read(spelling, defines, "").dtype(align=True)
        except ValueError:  # it holds a vector, a union or a bit field
            held = [vectors[word].alignment for word in words & vectors.keys()]
            scalars = (C_SPELLINGS.get(word, "") for word in words)
            held += [DTYPES_BY_NAME[name].itemsize for name in scalars if name in DTYPES_BY_NAME]
            return Storage(spelling, "", alignment=max(held, default=1))
        # NumPy aligns a complex number as its parts, and knows nothing of a member's attributes.
        every = (each for found in self._definitions.values() for each in found)
        is_sure = not any({*_OWN_LAYOUT, "c64", "c128"} & {*texts(each.tokens)} for each in every)
        return Storage(spelling, "", 1, layout.itemsize if is_sure else 1, layout.alignment)

    def _declarator(
        self, tokens: list[Token], defines: Mapping[str, str]
    ) -> tuple[list[str], tuple[int, ...] | None]:
        """Return the words before a member's brackets, and its shape if that can be read."""
        words, _, brackets = " ".join(texts(tokens)).partition("[")
        lengths = [each.strip(" ]") for each in brackets.split("[")] if brackets else []
        numbers = ["".join(self._meaning([each], defines)).strip("()") for each in lengths]
        readable = all(each.isdecimal() and len(each) < 9 and each[0] != "0" for each in numbers)
        return words.split(), tuple(map(int, numbers)) if readable else None

    def _type(
        self, words: list[str], defines: Mapping[str, str], what: str, depth: int
    ) -> str | Struct:
        """Return a member's type, or an empty string if it is none that can be passed."""
        spelling = " ".join(self._meaning([w for w in words if w != "const"], defines))
        if spelling in self.spellings:
            return self.read(self.spellings[spelling], defines, what, depth + 1)
        name = C_SPELLINGS.get(spelling, "")
        return name if name in DTYPES_BY_NAME else ""

    def _meaning(self, words: list[str], defines: Mapping[str, str]) -> list[str]:
        """Follow the macros and typedefs that have one definition."""
        given = macros.from_defines(defines)
        for _ in range(_DEEPEST):
            if len(words) != 1 or words[0] in self.spellings:
                break
            found = [given[words[0]]] if words[0] in given else self._scope.macros.get(words[0], [])
            meanings = [texts(each.body) for each in found] or self._aliases.get(words[0], [])
            if len(meanings) != 1:
                break
            words = meanings[0]
        return words
