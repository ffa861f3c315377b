import pytest
from rota.pay import payslip, weekly_pay
from rota.plan import read_plan


def wage(shifts):
    return weekly_pay(read_plan(f"Ada: {shifts}"), "Ada", 1200)


@pytest.mark.parametrize(("hours", "cents"), [("9-12", 3600), ("9-15", 7200), ("9-17", 9000), ("8-18", 11100)])
def test_breaks_are_unpaid(hours, cents):
    assert wage(f"wed@{hours}") == cents


def test_saturday():
    assert wage("sat@9-13") == 6000


def test_sunday():
    assert wage("sun@9-13") == 7200


def test_the_baker_starts_early():
    assert wage("tue@4-8") == 5280


def test_night_watch():
    assert wage("thu@10pm-2am") == 5760


def test_a_long_week():
    assert wage("mon-fri@8-17") == 54000


def test_what_is_printed():
    rows = payslip(read_plan("Ada: mon,tue@9-12:30"), "Ada", 1200)
    assert rows == ["Mon 09:00-12:30", "Tue 09:00-12:30", "7h for 84.00"]
