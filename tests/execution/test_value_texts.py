"""The probe's texts for values, and its look-ups. It needs only pytest, so any Python of a project can run it."""

import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import re
import sqlite3
import sys
import typing
import uuid

import pytest

sys.path.insert(0, str(pathlib.Path(__file__).parents[2] / "faultlens/execution/probe"))
from faultlens_probe.values import MISSING, describe_value, look_up

del sys.path[0]


@dataclasses.dataclass
class Customer:
    name: str
    country: str
    pin: str = dataclasses.field(default="1234", repr=False)


class Point(typing.NamedTuple):
    x: int
    y: int


class Colour(enum.IntEnum):
    RED = 1


class Order:
    __slots__ = ("customer", "lines", "unset")
    LIMIT = 3

    def __init__(self):
        self.customer, self.lines = Customer("Ann", "fr"), [{"price": 5}, Point(1, 2)]


class Name(str):
    pass


def value_of(expression, **names):
    return look_up(eval("(lambda: __import__('sys')._getframe())()", names), expression)


@pytest.mark.parametrize(
    "value",
    [
        [1, 2, 3, 4, 5, 6, 7, 8],
        {"a": [{"b": (1,)}], (1, 2): None},
        (set(), frozenset({1}), {2}, (), b"x", bytearray(b"y"), range(3), 1j),
        collections.deque([1]),
        collections.Counter("aab"),
        {1: 2}.items(),
        [Customer("Ann", "fr"), Point(1, 2), Colour.RED, Name("n"), KeyError("k"), int],
        datetime.datetime(2024, 1, 5, tzinfo=datetime.timezone(datetime.timedelta(hours=1))),
        (datetime.date(2024, 1, 5), decimal.Decimal("1.50"), pathlib.PurePosixPath("a"), re.compile("a+")),
        uuid.UUID(int=1),
    ],
    ids=repr,
)
def test_a_short_value_is_written_as_repr_writes_it(value):
    assert describe_value(value) == repr(value)


def test_a_long_value_is_cut_and_says_by_how_much():
    assert describe_value(list(range(10**5)), room=12) == "[0, 1, 2, 3, … 99996 more]"
    assert describe_value([[1], Point(1, 2)], 1) == "[[…], Point(…)]"
    circle = []
    circle += [circle] * 50
    assert len(describe_value(circle)) < 300


def test_slots_are_shown_and_chains_are_followed():
    order = Order()
    assert describe_value(order) == f"Order(customer={order.customer}, lines={order.lines})"
    assert value_of("order.customer.country", order=order) == "fr"
    assert value_of('order.lines[0]["price"]', order=order) == 5
    assert value_of("order.lines[-1].y", order=order) == 2
    assert value_of("rates[order.customer.country]", order=order, rates={"fr": 20}) == 20
    assert value_of("order.LIMIT", order=order) == value_of("Order.LIMIT", Order=Order) == 3
    for expression in ("order.unset", "order.lines[7]", "order.lines[:1]", "len(order.lines)", "order.", "Order"):
        assert value_of(expression, order=order, Order=Order) is MISSING


def test_private_fields_are_shown_where_there_are_no_others():
    money, secret = type("Money", (), {})(), type("Secret", (), {})()
    money._value = secret._value = 5
    assert describe_value([money, secret]) == "[Money(_value=5), <Secret>]"


def test_nothing_of_the_project_runs():
    called = []

    def spy(self, *arguments):
        called.append(arguments)
        return 0

    names = ("__repr__", "__str__", "__len__", "__iter__", "__getitem__", "__getattribute__", "__eq__", "__hash__")
    spies = dict.fromkeys(names, spy)
    meta = type("Meta", (type,), spies)
    bases = (object, dict, list, tuple, set, str, int, float, Exception, decimal.Decimal, datetime.tzinfo)
    values = [meta("Spy", (base,), {**spies, "total": property(spy), "__class__": property(spy)})() for base in bases]
    values.append(datetime.datetime(2024, 1, 5, tzinfo=values[-1]))
    counts = collections.defaultdict(int)
    called.clear()
    texts = list(map(describe_value, values))
    found = [value_of(text, it=it, counts=counts) for it in values for text in ("it.total", "it[0]", "counts[it]")]
    assert value_of("counts['a']", counts=counts) is MISSING
    assert (called, counts) == ([], {}) and all(value is MISSING for value in found)
    assert texts[:3] == ["<Spy>", "Spy({})", "Spy([])"]
    assert texts[-1] == "datetime.datetime(2024, 1, 5, 0, 0, 0, tzinfo=<Spy>)"


def test_rows_of_sqlite():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    row = database.execute("select 1 as id").fetchone()
    database.close()
    assert (describe_value(row), value_of("row['id']", row=row)) == ("Row({'id': 1})", 1)


def test_attrs_and_pydantic():
    attrs, pydantic = pytest.importorskip("attrs"), pytest.importorskip("pydantic")

    @attrs.define
    class Line:
        count: int
        note: str = attrs.field(repr=False)

    class Model(pydantic.BaseModel, extra="allow"):
        size: int
        key: pydantic.SecretStr

    model = Model(size=1, key="hunter22", more=2)
    assert describe_value([Line(2, "x"), model]) == "[Line(count=2), Model(size=1, key=<SecretStr>, more=2)]"
    assert (value_of("model.size", model=model), value_of("model.more", model=model)) == (1, 2)


def test_numpy():
    numpy = pytest.importorskip("numpy")
    assert describe_value(numpy.eye(2)) == "array([[1.0, 0.0], [0.0, 1.0]], shape=(2, 2), dtype=float64)"
    assert (
        describe_value(numpy.zeros((50, 20), "int8"), room=12)
        == "array([0, 0, … 998 more], shape=(50, 20), dtype=int8)"
    )
    assert describe_value(numpy.ma.masked_array([1.0], [True])) == "MaskedArray(shape=(1,), dtype=float64)"
    assert describe_value(numpy.float64(1.5)) == repr(numpy.float64(1.5))


def test_pandas():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"id": [1, 2], "net": [1.5, None]})
    assert describe_value(table) == "DataFrame(shape=(2, 2), columns={'id': int64, 'net': float64})"
    column = value_of("table['net']", table=table)
    assert describe_value(column) == "Series([1.5, nan], name='net', shape=(2,), dtype=float64)"
    assert value_of("row['net']", row=table.iloc[0]) == 1.5
    assert value_of("table['gross']", table=table) is MISSING
    assert describe_value(table.columns).startswith("Index(['id', 'net'], dtype=")
    days = pandas.Series(pandas.to_datetime(["2024-01-05"]))
    assert describe_value(days).startswith("Series([Timestamp('2024-01-05 00:00:00')], shape=(1,), dtype=datetime64")


def test_sqlalchemy_loads_nothing():
    sql, orm = pytest.importorskip("sqlalchemy"), pytest.importorskip("sqlalchemy.orm")
    base = orm.declarative_base()

    class Buyer(base):
        __tablename__ = "buyer"
        id = sql.Column(sql.Integer, primary_key=True)
        country = sql.Column(sql.String)

    class Bill(base):
        __tablename__ = "bill"
        id = sql.Column(sql.ForeignKey("buyer.id"), primary_key=True)
        buyer = orm.relationship(Buyer)

    engine, queries = sql.create_engine("sqlite://"), []
    base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(bill := Bill(buyer=Buyer(country="fr")))
        session.commit()
        sql.event.listen(engine, "before_cursor_execute", lambda *arguments: queries.append(arguments))
        assert describe_value(bill) == "<Bill, not loaded>"
        assert value_of("bill.buyer.country", bill=bill) is MISSING and not queries
        assert bill.buyer.country == value_of("bill.buyer.country", bill=bill) == "fr"
        assert describe_value(session.execute(sql.select(Buyer.id, Buyer.country)).one()) == "(1, 'fr')"
    engine.dispose()


def test_django_fetches_nothing():
    django = pytest.importorskip("django")
    from django.conf import settings
    from django.db import models

    settings.configure()  # with no database, so that any query raises
    django.setup()

    class Buyer(models.Model):
        country = models.TextField()
        Meta = type("Meta", (), {"app_label": "shop"})

    class Bill(models.Model):
        buyer = models.ForeignKey(Buyer, models.CASCADE)
        Meta = type("Meta", (), {"app_label": "shop"})

    assert describe_value(Bill(id=1, buyer_id=2)) == "Bill(id=1, buyer_id=2)"
    assert value_of("bill.buyer.country", bill=Bill(buyer_id=2)) is MISSING
    assert value_of("bill.buyer.country", bill=Bill(buyer=Buyer(country="fr"))) == "fr"
    assert describe_value(Bill.objects.all()) == "<QuerySet of Bill, not fetched>"
