"""Where an operator's operands start and end among tokens."""

from collections.abc import Set

from gpuhal.kernels.user.tokens import CLOSING, OPENING, Tokens, is_member, partner, text_at

ASSIGNMENTS = frozenset(["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="])
BELOW_CONDITION = ASSIGNMENTS | {",", ";", "?", ":"}
"""What ends the test of a `?:`."""
BELOW_SHIFT = BELOW_CONDITION | {"||", "&&", "|", "^", "&", "==", "!=", "<", ">", "<=", ">="}
_CONTROLS = frozenset(["if", "for", "while", "switch", "HAL_FOR", "HAL_FOR_AS", "_Pragma"])
_BEFORE_EXPRESSION = frozenset(["return", "else", "do", "case"])


def is_name(text: str) -> bool:
    """Say whether a word can be part of an expression."""
    return text.isidentifier() and text not in _CONTROLS and text not in _BEFORE_EXPRESSION


def start_of_left(tokens: Tokens, operator: int, stops: Set[str]) -> int:
    """Return the first place of what precedes an operator, back to one of `stops`."""
    place = operator - 1
    while place >= 0:
        text = tokens[place].text
        if text in stops or text in OPENING or text in _BEFORE_EXPRESSION or text == "}":
            break
        if text in CLOSING:
            if text_at(tokens, partner(tokens, place) - 1) in _CONTROLS:
                break
            place = partner(tokens, place)
        place -= 1
    return place + 1


def end_of_right(tokens: Tokens, operator: int, stops: Set[str] = frozenset()) -> int:
    """Return the place after what follows an operator: at one of `stops`, or where a value ends."""
    place, open_tests = operator + 1, 0
    while place < len(tokens):
        text = tokens[place].text
        if text in stops or text in CLOSING or text == ";":
            break
        if text in (",", ":") and not open_tests:
            break
        open_tests += (text == "?") - (text == ":")
        place = (partner(tokens, place) if text in OPENING else place) + 1
    return min(place, len(tokens))


def start_of_postfix(tokens: Tokens, last: int) -> int:
    """Return the start of an operand whose calls, subscripts and members end at `last`."""
    place = last
    while place > 0:
        if tokens[place].text in CLOSING:
            place = partner(tokens, place)
            before = text_at(tokens, place - 1)
            if not (tokens[place].text == "[" or is_name(before)):
                break
            place -= 1
        elif is_member(tokens, place):
            place -= 2
        else:
            break
    return max(place, 0)
