import pytest
from rota.plan import read_plan
from rota.shifts import Shift, merge, parse_shifts


def test_a_day_shift():
    assert parse_shifts("tue@9-17") == [Shift(1980, 2460)]


def test_past_midnight():
    assert parse_shifts("mon@22-6")[0].length() == 480


def test_merge_joins_neighbours():
    assert merge([Shift(5, 9), Shift(0, 5), Shift(20, 30)]) == [Shift(0, 9), Shift(20, 30)]


def test_comments_and_blank_lines():
    assert list(read_plan("# week 1\n\nAda: mon@9-17  # at the till\nBo: tue@9-17").shifts) == ["Ada", "Bo"]


def test_names_are_tidied():
    assert read_plan("ada : mon@9-12\nADA: tue@9:30-12").minutes("Ada") == 330


def test_a_stranger_has_no_hours():
    assert read_plan("Ada: mon@9-12").minutes("Bo") == 0


def test_double_booking():
    with pytest.raises(ValueError):
        read_plan("Ada: mon@9-17\nAda: mon@16-20")


def test_a_day_off():
    plan = read_plan("Ada: mon,tue@9-17\nBo: mon@9-17")
    plan.cancel("Ada", 0)
    assert plan.minutes("Ada") == 480
    plan.cancel("Bo", 0)
    assert list(plan.shifts) == ["Ada"]


def test_closing_then_opening():
    assert read_plan("Ada: tue@6-12\nAda: mon@14-22").short_rests("Ada") == [1]


def test_just_enough_sleep():
    assert read_plan("Ada: mon@14-22\nAda: tue@9-12").short_rests("Ada") == []


def test_the_shop_is_staffed():
    assert read_plan("Ada: mon@9-13\nBo: mon@12-17").uncovered("mon@9-17") == []


def test_lunch_is_not_staffed():
    assert read_plan("Ada: mon@9-12\nBo: mon@13-16").uncovered("mon@9-17") == [Shift(720, 780), Shift(960, 1020)]


def test_a_short_helper():
    assert read_plan("Ada: mon@9-17\nBo: mon,tue@10-11").uncovered("mon@9-17") == []
