import time
from functools import partial

from faultlens.llm.scheduler import Scheduler


def test_jobs_start_in_their_order():
    started = []

    def job(number):
        started.append(number)
        time.sleep(0.001)  # with the turn held, so that the other threads queue for it
        return -number

    assert Scheduler(8).run_all([partial(job, number) for number in range(300)]) == [-n for n in range(300)]
    assert started == list(range(300))
