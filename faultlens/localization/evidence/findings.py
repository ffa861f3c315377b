"""What the bug rules of `check` find on lines that failing tests ran."""

import numpy as np

from faultlens.localization.case import Case, Evidence


def bug_findings(case: Case) -> Evidence:
    spectrum = case.spectrum
    found: dict[int, str] = {}
    for (path, line), text in case.scene.findings.items():
        site = spectrum.code.site_at(path, line)
        if site is not None and site in spectrum.index:
            found.setdefault(spectrum.index[site], text)
    return Evidence({"has_finding": spectrum.mask(np.array(list(found), np.intp)) * 1.0}, found.get)
