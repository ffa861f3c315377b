from faultlens.engine.set_order import lines_that_show_set_order
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot

CODE = """
def tags(post):
    return {word for word in post}

class Cart:
    def __hash__(self):
        return hash(self.name)

    def show(self, a, b):
        self.seen = set(a)
        print(sorted(self.seen), len(self.seen), a in self.seen, sum(n for n in self.seen), list(a), a.pop())
        print(", ".join(self.seen))  # shows
        for key in a.keys() & b.keys():  # shows
            print([tag for tag in tags(key)])  # shows
        for tag in self.seen:
            b[tag] = 1
        first, second = self.seen - {1}  # shows
        print(self.seen.pop())  # shows
        print(max(self.seen, key=len))  # shows
        return hash(a) % 4  # shows
"""


def test_only_lines_that_show_an_order_are_found(make_project):
    snapshot = Snapshot(find_project(make_project({"setup.cfg": "", "cart.py": CODE})))
    marked = {number for number, line in enumerate(snapshot.source("cart.py").lines, 1) if "# shows" in line}
    assert lines_that_show_set_order(snapshot, "cart.py", set(range(30))) == marked
    assert lines_that_show_set_order(snapshot, "cart.py", {10, 11}) == {11}
