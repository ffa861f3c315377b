"""Spectrum formulas: how suspicious a statement is, given how many failing and passing tests run it."""

from collections.abc import Callable

import numpy as np

from faultlens.localization.features import Vector

# Each takes the failing and the passing tests that run each statement, and the totals of both.
Formula = Callable[[Vector, Vector, int, int], Vector]


def share(part: Vector, whole: Vector | float) -> Vector:
    """`part / whole`, where nothing out of nothing is 0."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=np.not_equal(whole, 0))


def ochiai(failed: Vector, passed: Vector, all_failed: int, all_passed: int) -> Vector:
    return share(failed, np.sqrt(all_failed * (failed + passed)))


def tarantula(failed: Vector, passed: Vector, all_failed: int, all_passed: int) -> Vector:
    failing_share = share(failed, all_failed)
    return share(failing_share, failing_share + share(passed, all_passed))


def dstar(failed: Vector, passed: Vector, all_failed: int, all_passed: int) -> Vector:
    # The perfect suspect has a denominator of 0. A half keeps it finite, and above all others, whose least is 1.
    return failed**2 / np.maximum(passed + all_failed - failed, 0.5)


def op2(failed: Vector, passed: Vector, all_failed: int, all_passed: int) -> Vector:
    return failed - passed / (all_passed + 1)


def ratio(failed: Vector, passed: Vector, all_failed: int, all_passed: int) -> Vector:
    return share(failed, failed + passed)


FORMULAS: dict[str, Formula] = {formula.__name__: formula for formula in (ochiai, tarantula, dstar, op2, ratio)}
