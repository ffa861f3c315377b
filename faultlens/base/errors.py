"""The one error that users meet."""

from collections.abc import Iterable


class FaultlensError(Exception):
    """faultlens could not do its job. `cause` says why, and `next_step` what to do about it."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause}\n{self.next_step}"


def did_you_mean(word: str, choices: Iterable[str], cutoff: float) -> str:
    """The end of a finding's message, if one of `choices` is spelt nearly as `word` is."""
    from difflib import get_close_matches

    return "".join(f"; did you mean `{close}`?" for close in get_close_matches(word, list(choices), 1, cutoff))


def suggestion(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """The next step after a name that is not among `choices`. If none is close, it is `otherwise`, or lists them."""
    from difflib import get_close_matches

    known = sorted(choices)
    if close := get_close_matches(word, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return otherwise or f"Choose from: {', '.join(known)}."
