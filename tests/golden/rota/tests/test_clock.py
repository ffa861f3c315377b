import pytest
from rota.clock import format_duration, format_time, parse_days, parse_time


@pytest.mark.parametrize(("text", "minute"), [("9", 540), ("9:30", 570), ("5pm", 1020), ("12am", 0), ("7 AM", 420)])
def test_times(text, minute):
    assert parse_time(text) == minute


@pytest.mark.parametrize("text", ["noon", "24", "9:60"])
def test_nonsense_is_refused(text):
    with pytest.raises(ValueError):
        parse_time(text)


@pytest.mark.parametrize(("text", "days"), [("Monday", [0]), ("tue-thu", [1, 2, 3]), ("sun, mon,sun", [0, 6])])
def test_days(text, days):
    assert parse_days(text) == days


def test_formatting():
    assert format_time(545) == "09:05"
    assert format_duration(90) == "1h 30m"
    assert format_duration(120) == "2h"
    assert format_duration(0) == "0m"
