"""Sorts failing tests by likely cause: two share one if each runs much of what the other suspects."""

from dataclasses import dataclass

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.localization.case import Case, Scene
from faultlens.localization.formulas import Vector
from faultlens.localization.fusion import Verdict, Weights, weigh

_SAME_CAUSE = 0.1  # the least kinship of two sets of tests that are joined
_SHARE_OF_ONE_CAUSE = 0.3  # in the overall ranking, in case the split was wrong
_SHARE_OUTSIDE_THE_SOURCE = 0.01  # of a group that reaches only test code, such as an import of a missing package


@dataclass(frozen=True)
class Causes:
    groups: list[Verdict]  # the largest first
    whole: Verdict  # all failures, taken to have one cause
    chances: Vector  # that each site is the faulty one for some group


def find_causes(scene: Scene, weights: Weights) -> Causes:
    failing = scene.spectrum.failing
    whole = weigh(Case(scene, failing), weights)
    if len(scene.witnesses) > 1:
        verdicts = [weigh(Case(scene, [test]), weights) for test in scene.witnesses]
        clusters = _clusters(_kinship(verdicts))
        if len(clusters) > 1:
            members = _assign(scene, [[verdicts[number] for number in cluster] for cluster in clusters])
            groups = [weigh(Case(scene, tests), weights) for tests in members]
            groups.sort(
                key=lambda group: (not group.case.reaches_source, -len(group.case.tests), group.case.tests[0].id)
            )
            shares = [1.0 if group.case.reaches_source else _SHARE_OUTSIDE_THE_SOURCE for group in groups]
            split = np.average([group.chances for group in groups], axis=0, weights=shares)
            return Causes(groups, whole, (1 - _SHARE_OF_ONE_CAUSE) * split + _SHARE_OF_ONE_CAUSE * whole.chances)
    return Causes([whole], whole, whole.chances)


def _kinship(verdicts: list[Verdict]) -> Vector:
    runs = np.array([verdict.case.failed > 0 for verdict in verdicts])
    covered = np.array([[verdict.chances[ran].sum() for ran in runs] for verdict in verdicts])
    passed = verdicts[0].case.spectrum.passed
    own = runs & verdicts[0].case.spectrum.is_source
    rarest = 1 + np.array([[passed[one & other].min(initial=np.inf) for other in own] for one in own])
    alone = np.nan_to_num(np.sqrt(rarest.diagonal()), posinf=0.0)
    # The second term is 1 where they share a statement as rare among passing tests as any that either runs.
    kinship: Vector = np.maximum(np.sqrt(covered * covered.T), (np.outer(alone, alone) / rarest) ** 2)
    endings = [{test.failure.summary for test in verdict.case.tests if test.failure} for verdict in verdicts]
    outside = [not verdict.case.reaches_source for verdict in verdicts]
    for one, other in np.ndindex(kinship.shape):
        if outside[one] and outside[other] and endings[one] == endings[other]:
            kinship[one, other] = 1
    return kinship


def _clusters(kinship: Vector) -> list[list[int]]:
    clusters = [[number] for number in range(len(kinship))]
    while len(clusters) > 1:
        pairs = ((one, other) for other in range(len(clusters)) for one in range(other))
        closeness = {pair: kinship[np.ix_(clusters[pair[0]], clusters[pair[1]])].mean() for pair in pairs}
        one, other = max(closeness, key=closeness.__getitem__)
        if closeness[one, other] < _SAME_CAUSE:
            break
        clusters[one] += clusters.pop(other)
    return clusters


def _assign(scene: Scene, clusters: list[list[Verdict]]) -> list[list[TestRecord]]:
    """Only the witnesses were compared. Every other failing test joins the cluster whose suspects it runs most."""
    spectrum = scene.spectrum
    home = {test.id: n for n, cluster in enumerate(clusters) for verdict in cluster for test in verdict.case.tests}
    suspects = np.array([np.mean([verdict.chances for verdict in cluster], axis=0) for cluster in clusters])
    members: list[list[TestRecord]] = [[] for _ in clusters]
    for test in spectrum.failing:
        number = home.get(test.id)
        members[int(suspects[:, spectrum.rows[test.id]].sum(axis=1).argmax()) if number is None else number].append(
            test
        )
    return members
