from rota.clock import DAY, DAYS, format_duration, format_time
from rota.shifts import Shift

BREAKS = ((9 * 60, 45), (6 * 60, 30))
WEEKEND_PERCENT = {5: 25, 6: 50}
FULL_WEEK = 40 * 60


def unpaid_break(shift):
    for longer_than, minutes in BREAKS:
        if shift.length() > longer_than:
            return minutes
    return 0


def night_minutes(shift):
    midnight = shift.day() * DAY
    early = Shift(midnight, midnight + 6 * 60)
    late = Shift(midnight + 22 * 60, midnight + DAY + 6 * 60)
    return shift.overlap(early) + shift.overlap(late)


def shift_pay(shift, rate):
    paid = shift.length() - unpaid_break(shift)
    cents = paid * rate // 60
    cents += cents * WEEKEND_PERCENT.get(shift.day(), 0) // 100
    return cents + night_minutes(shift) * rate // 300


def weekly_pay(plan, name, rate):
    cents = sum(shift_pay(shift, rate) for shift in plan.shifts[name])
    overtime = plan.minutes(name) - FULL_WEEK
    if overtime > 0:
        cents += overtime * rate // 120
    return cents


def payslip(plan, name, rate):
    rows = []
    for shift in plan.shifts[name]:
        hours = f"{format_time(shift.start)}-{format_time(shift.end)}"
        rows.append(f"{DAYS[shift.day()].title()} {hours}")
    euros, cents = divmod(weekly_pay(plan, name, rate), 100)
    rows.append(f"{format_duration(plan.minutes(name))} for {euros}.{cents:02}")
    return rows
