"""What makes a place likely to hold a fault, whatever the report says."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.bug_report.digest import CLASS, FUNCTION, IMPORT
from faultlens.localization.bug_report.signals import Signal

_AUXILIARY = re.compile(r"(?:^|/)(?:docs?|examples?|tutorials?|galleries|benchmarks?|_?vendor(?:ed)?|extern(?:als)?)/")


def prior_signals(corpus: Corpus) -> Iterator[Signal]:
    is_function = corpus.kind == FUNCTION
    size = corpus.lengths("identifier")
    names = corpus.short_names
    branches = corpus.find(("if", "elif", "for", "while", "except"), "identifier")
    yield Signal("priors.function", is_function * 1.0)
    yield Signal("priors.class_header", (corpus.kind == CLASS) * 1.0)
    yield Signal("priors.import", (corpus.kind == IMPORT) * 1.0)
    yield Signal("priors.method", is_function * (corpus.owner >= 0) * 1.0)
    yield Signal("priors.size", np.log1p(size) / 3)
    yield Signal("priors.branches", np.log1p(branches.total(branches.count)) / 2)
    yield Signal("priors.documented", np.log1p(corpus.lengths("doc")) / 5)
    yield Signal("priors.private", np.array([name[0] == "_" and name[-1] != "_" for name in names], float))
    yield Signal("priors.special", np.array([name.startswith("__") for name in names], float))
    yield Signal("priors.constructor", np.array([name in ("__init__", "__new__") for name in names], float))

    paths = corpus.paths
    tops = Counter(path.partition("/")[0] for path in paths)
    of_files = {
        "file_size": np.log1p(np.bincount(corpus.file, size)) / 5,
        "file_functions": np.log1p(np.bincount(corpus.file, is_function)) / 3,
        "auxiliary": [_AUXILIARY.search(path) is not None for path in paths],
        "main_folder": [tops[path.partition("/")[0]] / len(paths) for path in paths],
    }
    for name, values in of_files.items():
        yield Signal(f"priors.{name}", np.array(values, float), per_file=True)
