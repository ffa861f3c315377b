from dataclasses import dataclass

from rota.clock import DAY, parse_days, parse_time


@dataclass(frozen=True, order=True)
class Shift:
    start: int
    end: int

    def length(self):
        return self.end - self.start

    def day(self):
        return self.start // DAY

    def overlap(self, other):
        shared = min(self.end, other.end) - max(self.start, other.start)
        return max(shared, 0)


def parse_shifts(text):
    days, _, hours = text.partition("@")
    start, end = (parse_time(part) for part in hours.split("-"))
    if end <= start:
        end += DAY
    return [Shift(day * DAY + start, day * DAY + end) for day in parse_days(days)]


def merge(shifts):
    merged = []
    for shift in sorted(shifts):
        if merged and shift.start <= merged[-1].end:
            last = merged.pop()
            shift = Shift(last.start, max(last.end, shift.end))
        merged.append(shift)
    return merged


def gaps(shifts, opening):
    found, reached = [], opening.start
    for shift in merge(shifts):
        if not shift.overlap(opening):
            continue
        if shift.start > reached:
            found.append(Shift(reached, shift.start))
        reached = shift.end
    if reached < opening.end:
        found.append(Shift(reached, opening.end))
    return found
