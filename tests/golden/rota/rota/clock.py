import re

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY = 24 * 60
TIME = re.compile(r"(\d{1,2})(?::(\d\d))?\s*(am|pm)?$")


def parse_time(text):
    match = TIME.match(text.strip().lower())
    if match is None:
        raise ValueError(f"not a time: {text}")
    hours, minutes = int(match[1]), int(match[2] or 0)
    if match[3]:
        hours %= 12
    if match[3] == "pm":
        hours += 12
    if hours > 23 or minutes > 59:
        raise ValueError(f"out of range: {text}")
    return hours * 60 + minutes


def parse_days(text):
    days = []
    for part in text.lower().split(","):
        first, _, last = part.strip().partition("-")
        start = DAYS.index(first[:3])
        stop = DAYS.index(last[:3]) if last else start
        days.extend(range(start, stop + 1))
    return sorted(set(days))


def format_time(minute):
    hours, minutes = divmod(minute % DAY, 60)
    return f"{hours:02}:{minutes:02}"


def format_duration(length):
    hours, minutes = divmod(length, 60)
    parts = []
    if hours:
        parts.append(f"{hours}h")
    if minutes or not parts:
        parts.append(f"{minutes}m")
    return " ".join(parts)
