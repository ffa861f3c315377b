"""The rule for a method that cannot take the calls which its base class makes."""

from collections.abc import Iterator

from faultlens.engine.index.symbols import Symbol
from faultlens.results.findings import FlowStep
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, ProjectProblem, ProjectRule
from faultlens.rules.source.signatures import mismatch


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    module = program.index.modules[path]
    for cls in module.scopes.values():
        bases = program.index.hierarchy.mro(cls)[1:] if cls.bases else ()
        for entries in module.bindings.get(cls.local_name, {}).values() if bases else ():
            method = entries[0]
            if len(entries) == 1 and isinstance(method, Symbol) and method.kind == "method" and not method.decorators:
                yield from _first_broken_call(program, cls, bases, method)


def _first_broken_call(
    program: Program, cls: Symbol, bases: tuple[Symbol, ...], method: Symbol
) -> Iterator[ProjectProblem]:
    name, hierarchy = method.short_name, program.index.hierarchy
    parameters = method.parameters[1:] if method.parameters and method.parameters[0][1] != "*" else method.parameters
    for base in bases:
        facts = program.facts.get(base.path)
        for caller, shape, line in facts.own_calls.get(f"{base.local_name}.{name}", ()) if facts else ():
            if not (fault := mismatch(parameters, *shape)) or name in program.stored or name.startswith("__"):
                continue
            # A class that replaces the calling method too has its own way to call it.
            if all(one.scope == base.local_name for one in hierarchy.member(cls, caller)):
                call = FlowStep(path=base.path, line=line, column=1, message=f"`{base.short_name}.{caller}` calls it")
                column = program.index.snapshot.source(method.path).lines[method.line - 1].rfind(f" {name}") + 2
                message = f"`{base.short_name}.{caller}` ({base.path}:{line}) calls this method, and it {fault}"
                yield ProjectProblem((method.line, column, method.line, column + len(name)), message, (call,))
                return


RULE = ProjectRule(
    name="incompatible-override",
    severity="error",
    summary="A method cannot take the arguments with which its base class calls it.",
    explanation="""
        The inherited method raises `TypeError` on this subclass, most often after the base class got a new parameter.
        A signature that merely differs from the base's is not reported: there must be a call that it breaks.
        The rule is off by default, since the inherited method is often never used on that subclass.
    """,
    check_project=check_project,
    needs_all_calls=True,
    default=False,
    examples=[
        Example(
            """
            from exporting import Exporter

            class CsvExporter(Exporter):
                def write_row(self, row): ...  # flagged
            """,
            other_files={
                "exporting.py": """
                    class Exporter:
                        def export(self, rows):
                            for number, row in enumerate(rows):
                                self.write_row(row, number)
                """
            },
        ),
        Example("""
            class Exporter:
                def export(self, rows):
                    self.write(rows, 0)

            class CsvExporter(Exporter):
                def export(self, rows):
                    self.write(rows)

                def write(self, rows): ...
        """),
    ],
)
