"""What makes a place likely to hold a fault, whatever the report says."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from faultlens.localization.bug_report.digest import CLASS, FUNCTION, IMPORT
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature

_AUXILIARY = re.compile(r"(?:^|/)(?:docs?|examples?|tutorials?|galleries|benchmarks?|_?vendor(?:ed)?|extern(?:als)?)/")


def features(search: ReportSearch) -> Iterator[Feature]:
    corpus = search.corpus
    is_function = corpus.kind == FUNCTION
    size = corpus.lengths["identifier"]
    names = corpus.short_names
    branches = corpus.find(("if", "elif", "for", "while", "except"), "identifier")
    yield Feature("priors.function", is_function)
    yield Feature("priors.class_header", corpus.kind == CLASS)
    yield Feature("priors.import", corpus.kind == IMPORT)
    yield Feature("priors.method", is_function & (corpus.owner >= 0))
    yield Feature("priors.size", np.log1p(size) / 3)
    yield Feature("priors.branches", np.log1p(branches.total(branches.count)) / 2)
    yield Feature("priors.documented", np.log1p(corpus.lengths["doc"]) / 5)
    yield Feature("priors.private", [name[0] == "_" and name[-1] != "_" for name in names])
    yield Feature("priors.special", [name.startswith("__") for name in names])
    yield Feature("priors.constructor", [name in ("__init__", "__new__") for name in names])

    paths = corpus.paths
    tops = Counter(path.partition("/")[0] for path in paths)
    yield Feature("priors.file_size", np.log1p(np.bincount(corpus.file, size)) / 5, per_file=True)
    yield Feature("priors.file_functions", np.log1p(np.bincount(corpus.file, is_function)) / 3, per_file=True)
    yield Feature("priors.auxiliary", [bool(_AUXILIARY.search(path)) for path in paths], per_file=True)
    yield Feature("priors.main_folder", [tops[path.partition("/")[0]] / len(paths) for path in paths], per_file=True)
