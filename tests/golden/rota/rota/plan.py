from rota.shifts import gaps, parse_shifts

LEAST_REST = 11 * 60


class Plan:
    def __init__(self):
        self.shifts = {}

    def assign(self, name, text):
        own = self.shifts.setdefault(name.strip().title(), [])
        for shift in parse_shifts(text):
            if any(shift.overlap(other) for other in own):
                raise ValueError(f"{name} is already at work")
            own.append(shift)
        own.sort()

    def cancel(self, name, day):
        kept = [shift for shift in self.shifts[name] if shift.day() != day]
        self.shifts[name] = kept
        if not kept:
            del self.shifts[name]

    def minutes(self, name):
        return sum(shift.length() for shift in self.shifts.get(name, []))

    def short_rests(self, name):
        own, days = self.shifts[name], []
        for index in range(1, len(own)):
            rest = own[index].start - own[index - 1].end
            if rest < LEAST_REST:
                days.append(own[index].day())
        return days

    def uncovered(self, text):
        everyone = [shift for own in self.shifts.values() for shift in own]
        return [gap for opening in parse_shifts(text) for gap in gaps(everyone, opening)]


def read_plan(text):
    plan = Plan()
    for line in text.splitlines():
        line = line.partition("#")[0].strip()
        if not line:
            continue
        name, shifts = line.split(":", 1)
        plan.assign(name, shifts)
    return plan
