"""Taking CUDA C's declarations out of their namespaces, where no name then means something else."""

from collections.abc import Iterator, Sequence, Set

from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.foreign import common
from gpuhal.kernels.user.foreign.code import Code, Edit, declarators, spliced
from gpuhal.kernels.user.tokens import Token, Tokens, partner, text_at, texts


def flattened(tokens: Tokens) -> list[Token]:
    """Take declarations out of `extern "C"` and namespaces, and drop the names of those."""
    edits: list[Edit] = []
    spaces = {"std"}
    for place, token in enumerate(tokens):
        following = text_at(tokens, place + 1)
        if token.text == "using" and following == "namespace":
            edits.append((place, place + texts(tokens[place:]).index(";") + 1, ()))
        elif token.text == "namespace" or (token.text == "extern" and following[:1] == '"'):
            after = place + 1 + (following != "{")
            is_block = text_at(tokens, after) == "{"
            if is_block or token.text == "extern":
                spaces.add(following)
                edits.append((place, after + is_block, ()))
                edits += [(partner(tokens, after), partner(tokens, after) + 1, ())] * is_block
        elif token.text in spaces and following == ":" == text_at(tokens, place + 2):
            edits.append((place, place + 3, ()))
    return spliced(tokens, edits)


def refuse_clashes(code: Code, used: Sequence[Declaration], types: Set[str]) -> None:
    """Raise for a name that only its namespace tells from another."""
    tokens = code.tokens()
    if not (blocks := [*_blocks(tokens)]):
        return
    qualified = {x.offset for n, x in enumerate(tokens) if texts(tokens[n - 2 : n]) == [":", ":"]}
    homes: dict[str, list[str]] = {}
    for each in used:
        first = each.tokens[0]
        home = [name for name, offsets in blocks if first.offset in offsets]
        for name in filter(None, [*each.names(), common.tag_of(each)]):
            if homes.setdefault(name, home) != home:
                raise code.refusal(first, f"two namespaces have `{name}`; rename one of them")
        own = {each.tokens[x.name].text for x in declarators(each.tokens, types)} - {*each.names()}
        for place, token in enumerate(each.tokens):
            was_flattened = token.offset in qualified and text_at(each.tokens, place - 1) != ":"
            if was_flattened and token.text in own:
                reason = f"`{token.text}` is both a variable here and in a namespace; rename one"
                raise code.refusal(token, reason)


def _blocks(tokens: Tokens) -> Iterator[tuple[str, range]]:
    """Yield the name and the offsets of each namespace that has a name."""
    for place, token in enumerate(tokens):
        if token.text == "namespace" and text_at(tokens, place + 2) == "{":
            last = tokens[min(partner(tokens, place + 2), len(tokens) - 1)]
            yield tokens[place + 1].text, range(token.offset, last.offset)
