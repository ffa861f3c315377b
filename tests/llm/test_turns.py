import threading
from functools import partial

from faultlens.llm.turns import Turns


def test_jobs_start_in_their_order_however_long_each_waits():
    turns, started = Turns(8), []

    def job(number):
        started.append(number)
        sum(range(2000))
        turns.wait(threading.Event(), number % 3 / 5000)
        return -number

    assert turns.side_by_side([partial(job, number) for number in range(2000)]) == [-n for n in range(2000)]
    assert started == list(range(2000))
