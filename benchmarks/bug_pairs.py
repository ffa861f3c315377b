#!/usr/bin/env python3
"""Score the split of failures by cause, on recorded trees that hold two real bugs at once, or only one."""

from locations import first_hit, units
from saved_bugs import saved_bugs


def main() -> None:
    """Each bug is looked for in the group that holds most of the tests which fail with it alone."""
    pairs, singles = saved_bugs("pairs"), saved_bugs("real")
    hits = {"function": 0, "statement": 0}
    apart = 0
    for pair in pairs:
        root, groups = pair.folder / "tree", pair.rank(with_origins=False).result.groups
        homes = [max(groups, key=lambda one, ids=ids: len(ids.intersection(one.tests))) for ids in pair.failing_alone]
        apart += homes[0] is not homes[1]
        for level, field in (("function", "functions"), ("statement", "lines")):
            tops = [units(root, ((one.path, one.line) for one in getattr(home, field)), level)[:5] for home in homes]
            hits[level] += all(
                first_hit(top, units(root, bug, level)) for top, bug in zip(tops, pair.faulty, strict=True)
            )
    shares = " ".join(f"{level}={100 * count / len(pairs):.1f}" for level, count in hits.items())
    print(f"pairs (n={len(pairs)}) | in separate groups={100 * apart / len(pairs):.1f} | both in the top 5: {shares}")
    print(f"single bugs (n={len(singles)}) | split: {sum(len(bug.rank().result.groups) > 1 for bug in singles)}")


if __name__ == "__main__":
    main()
