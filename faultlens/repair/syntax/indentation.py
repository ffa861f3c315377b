"""Ways to mend indentation, by moving a line or a run of lines to a depth that its neighbours suggest."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from faultlens.repair.syntax.lines import code_of

Shift = tuple[float, dict[int, str]]  # its cost, and the new lines by index

_LINES_TO_LOOK_BACK = 3
_MAX_RUNS = 12
_METHOD = re.compile(r"\s*def \w+\((?:self|cls)\b")


def shifts(lines: list[str], index: int) -> Iterator[Shift]:
    """For an error that Python reports at `lines[index]`."""
    filled = [number for number, line in enumerate(lines) if code_of(line).strip()]
    depths = {number: _depth(lines[number], 4) for number in filled}
    steps = Counter(b - a for a, b in pairwise(depths.values()) if b > a)
    step = steps.most_common(1)[0][0] if steps else 4
    tabs = sum(lines[number].startswith("\t") for number in filled)
    uses_tabs = 2 * tabs > sum(depth > 0 for depth in depths.values())

    def moved(run: list[int], by: int, width: int = 4) -> dict[int, str]:
        wanted = {number: _depth(lines[number], width) + by for number in run}
        return {n: ("\t" * (d // width) if uses_tabs else " " * d) + lines[n].lstrip(" \t") for n, d in wanted.items()}

    if tabs:
        yield from ((0.9 + width / 100, moved(filled, 0, width)) for width in (4, 8))
    earlier = [number for number in filled if number <= index]
    for back, first in enumerate(reversed(earlier[-_LINES_TO_LOOK_BACK:])):
        position = filled.index(first)
        above = filled[:position]
        if above and code_of(lines[above[-1]]).endswith(":"):
            targets = [depths[above[-1]] + step]
        else:
            targets = _open_depths([depths[number] for number in above])
        for target in (one for one in targets if one != depths[first]):
            by = target - depths[first]
            for run in _runs(filled[position:], depths):
                after = filled[position + len(run) : position + len(run) + 1]
                is_last = not after or depths[after[0]] < depths[first]
                # Lines that slip tend to slip together, and by little.
                cost = 1.0 + 0.1 * back + 0.02 * abs(by) / step + (0 if is_last else 0.05) + 0.0001 * len(run)
                cost += 0.2 if (target - depths[filled[0]]) % step else 0
                yield cost + _oddness(lines, run, target, above, depths), moved(run, by)


def _depth(line: str, tab_width: int) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(tab_width))


def _open_depths(depths: list[int]) -> list[int]:
    """The depths of the blocks that are open after lines of these depths, the innermost first."""
    found: list[int] = []
    for depth in reversed(depths):
        if not found or depth < found[-1]:
            found.append(depth)
    return found or [0]


def _runs(following: list[int], depths: dict[int, int]) -> list[list[int]]:
    """The first line alone, then with more and more of the statements that follow it at its depth."""
    depth, runs = depths[following[0]], [following[:1]]
    for count, number in enumerate(following[1:], 1):
        if depths[number] <= depth:
            runs.append(following[:count])
        if depths[number] < depth:
            break
    else:
        runs.append(following)
    return [*runs[:_MAX_RUNS], runs[-1]]


def _oddness(lines: list[str], run: list[int], target: int, above: list[int], depths: dict[int, int]) -> float:
    """Code does not follow a jump in its block, and a method does not lie inside another."""
    jumps = ("return", "raise", "continue", "break")
    follows_jump = above and depths[above[-1]] == target and lines[above[-1]].split()[0] in jumps
    level = [number for number in run if depths[number] == depths[run[0]]]
    holds_jump = any(lines[number].split()[0] in jumps for number in level[:-1])
    holds_method = any(_METHOD.match(lines[number]) for number in run[1:] if depths[number] <= depths[run[0]])
    signs = (follows_jump, holds_jump, holds_method and not _METHOD.match(lines[run[0]]))
    return sum(0.3 for sign in signs if sign)
