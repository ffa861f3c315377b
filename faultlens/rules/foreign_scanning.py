"""All that is learnt from one foreign file alone. This is what runs in the workers and goes into the cache."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.rules.registry import built_in_rules
from faultlens.rules.rule import ProjectRule, Rule
from faultlens.rules.scanning import Scan, crash_of
from faultlens.rules.suppression import IGNORE, WHOLE_FILE, Suppressions, names_in

if TYPE_CHECKING:
    from faultlens.engine.syntax.foreign import ForeignFile


def foreign_scan_product(rules: Sequence[Rule]) -> Analysis:
    names = tuple(rule.name for rule in rules if rule.name in built_in_rules().rules)
    return Analysis(_build, names)


def _build(parsed_file: ParsedFile, names: tuple[str, ...]) -> tuple[Any, ...]:
    from faultlens.engine.syntax.foreign import parsed
    from faultlens.rules.taint.foreign_summaries import summarize

    file, rules = parsed(parsed_file.source), [built_in_rules().rules[name] for name in names]
    scan = Scan([], _suppressions(file), [], None, None)
    for rule in rules:
        try:
            scan.problems.extend((rule.name, span, message, None, None) for span, message in rule._check_foreign(file))
        except Exception as error:
            scan.crashes.append(crash_of(f"The rule {rule.name}", error))
    follows_input = any(isinstance(rule, ProjectRule) and rule.follows_input for rule in rules)
    return tuple(scan._replace(flows=summarize(file) if follows_input else None))


def _suppressions(file: "ForeignFile") -> Suppressions:
    from faultlens.engine.syntax.foreign import descendants

    found: Suppressions = {}
    code = next((node for node in file.root.named_children if "comment" not in node.type), None)
    for node in descendants(file.root) if b"faultlens" in file.data else ():
        if "comment" in node.type and (comment := re.search(IGNORE, file.text(node))):
            line, column, end_line, _ = file.span(node)
            if code is None or node.start_byte < code.start_byte:
                line = WHOLE_FILE
            elif not file.source.lines[line - 1][: column - 1].strip():
                line = end_line + 1
            found.setdefault(line, set()).update(names_in(comment))
    return found
