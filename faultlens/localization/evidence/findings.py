"""What the bug rules of `check` find on lines that failing tests ran."""

import numpy as np

from faultlens.localization.case import Case, Evidence


def bug_findings(case: Case) -> Evidence:
    spectrum = case.spectrum
    found: dict[int, str] = {}
    for (path, line), text in case.scene.findings.items():
        site = spectrum.code.site_at(path, line)
        if text.startswith("unreachable-code"):  # no test runs such a line; the statement before it is to blame
            earlier = [one for one in spectrum.sites if one.path == path and one.line < line <= one.unit.end_line]
            site = earlier[-1] if earlier else None
        if site is not None and site in spectrum.index:
            found.setdefault(spectrum.index[site], text)
    return Evidence({"has_finding": spectrum.mask(np.array(list(found), np.intp)).astype(float)}, found.get)
