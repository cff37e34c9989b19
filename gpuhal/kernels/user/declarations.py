"""What a source declares at file scope: its functions, types, constants and macros."""

from collections import defaultdict
from dataclasses import dataclass, field

from gpuhal.kernels.user import macros
from gpuhal.kernels.user.macros import Macro
from gpuhal.kernels.user.tokens import CLOSING, OPENING, Token, Tokens, inside, text_at, texts

_TAGS = ("struct", "union", "enum")
_ATTRIBUTES = ("__attribute__", "HAL_ALIGNED", "alignas", "__align__", "__launch_bounds__")


@dataclass(slots=True)
class Declaration:
    """The tokens up to a semicolon at file scope, or to the end of a function's body."""

    is_conditional: bool
    """Whether it is under an `#if` other than an include guard."""
    tokens: list[Token] = field(default_factory=list)
    outermost: list[int] = field(default_factory=list)
    """The places of the tokens that are in no brackets, and of the brackets that open there."""
    has_directives: bool = False

    def outline(self) -> list[str]:
        """Return the texts of the outermost tokens."""
        return [self.tokens[place].text for place in self.outermost]

    def function_name(self) -> int | None:
        """Return the place of the name, if it declares or defines a function."""
        outline = self.outline()
        # The `=` of a template's default argument does not make it a variable.
        start = outline.index(">") if outline[:1] == ["template"] and ">" in outline else 0
        if len(outline) < 4 or outline[-2] != "(" or {"=", "typedef"} & {*outline[start:]}:
            return None
        name = self.outermost[-3]
        return name if self.tokens[name].is_word and outline[-3] not in _ATTRIBUTES else None

    def body(self) -> Tokens:
        """Return a function's body with its braces, which a prototype lacks."""
        start = self.outermost[-1]
        return self.tokens[start:] if self.tokens[start].text == "{" else ()

    def parameters(self) -> Tokens:
        """Return what is between a function's parentheses."""
        return self.tokens[self.outermost[-2] + 1 : self.outermost[-1] - 1]

    def names(self) -> list[str]:
        """Return the ordinary identifiers that it introduces, which tags and members are not."""
        if (name := self.function_name()) is not None:
            return [self.tokens[name].text]
        outline, found, in_value = self.outline(), [], False
        for before, word, after in zip(outline, outline[1:], outline[2:], strict=False):
            in_value = word == "=" or (in_value and word != ",")
            if after in "=,;[" and word.isidentifier() and not in_value and before not in _TAGS:
                found.append(word)
        if "enum" in outline:
            pairs = zip(self.tokens, self.tokens[1:], strict=False)
            found += [word.text for before, word in pairs if before.text in "{," and word.is_word]
        return found


@dataclass(slots=True)
class FileScope:
    declarations: list[Declaration] = field(default_factory=list)
    macros: defaultdict[str, list[Macro]] = field(default_factory=lambda: defaultdict(list))
    """Every definition of each, whatever `#if` it is under."""
    unconditional_macros: set[str] = field(default_factory=set)
    """Those defined under no `#if` but include guards, or an `#ifndef` of the macro itself."""

    def functions(self) -> list[tuple[str, Declaration]]:
        """Return each function's definitions and prototypes, with its name."""
        named = ((each.function_name(), each) for each in self.declarations)
        return [(each.tokens[name].text, each) for name, each in named if name is not None]


def scan(tokens: Tokens) -> FileScope:
    """Split a source into declarations, reading every branch of each `#if`."""
    scope, depth = FileScope(), 0
    current: Declaration | None = None
    # For each open `#if`, the depth there, and whether the code within is conditional.
    conditions: list[tuple[int, bool]] = []
    whole_declarations: set[str] = set()  # the macros that stand for those
    for place, token in enumerate(tokens):
        is_conditional = bool(conditions) and conditions[-1][1]
        if token.is_directive:
            words = inside(token)
            verb = text_at(words, 0)
            if verb in ("if", "ifdef", "ifndef"):
                conditions.append((depth, is_conditional or not _is_guard(words, tokens, place)))
            elif verb in ("elif", "else") and conditions:
                # Both branches may open the same block.
                depth, conditions[-1] = conditions[-1][0], (conditions[-1][0], True)
                if current and not depth and current.tokens[current.outermost[-1]].text == "{":
                    current = None
            elif verb == "endif" and conditions:
                conditions.pop()
            elif defined := macros.definition(words):
                scope.macros[defined[0]].append(defined[1])
                scope.unconditional_macros.update([] if is_conditional else defined[:1])
                body = texts(defined[1].body)
                if body and (body[-1] in (";", "}") or body[0] in whole_declarations):
                    whole_declarations.add(defined[0])
            if current and verb != "line":
                current.has_directives = True
            continue
        if current is None:
            scope.declarations.append(current := Declaration(is_conditional))
        if not depth:
            current.outermost.append(len(current.tokens))
        current.tokens.append(token)
        depth = max(depth + (token.text in OPENING) - (token.text in CLOSING), 0)
        if not depth and _ends(current, text_at(tokens, place + 1), whole_declarations):
            current = None
    scope.declarations = [each for each in scope.declarations if each.outermost]
    return scope


def _is_guard(words: Tokens, tokens: Tokens, place: int) -> bool:
    """Say whether an `#ifndef` is followed at once by the definition of what it tests."""
    following = tokens[place + 1 : place + 2]
    if words[0].text != "ifndef" or not (following and following[0].is_directive):
        return False
    return texts(inside(following[0])[:2]) == ["define", text_at(words, 1)]


def _ends(current: Declaration, following: str, whole_declarations: set[str]) -> bool:
    last, outermost = current.tokens[-1].text, current.outermost
    if current.tokens[0].text in whole_declarations:
        return following != "("
    if last == "}" and len(outermost) > 2:
        name, bracket = (current.tokens[place].text for place in outermost[-3:-1])
        return bracket == "(" and name not in _ATTRIBUTES
    return last == ";"
