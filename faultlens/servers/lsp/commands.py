"""The commands that run tests. Nothing else in the server runs any of the project's code."""

from typing import TYPE_CHECKING

from lsprotocol import types

from faultlens.base.errors import FaultlensError
from faultlens.execution.options import Progress
from faultlens.results.repairs import FixResult
from faultlens.servers.lsp import offers
from faultlens.servers.lsp.editor import Editor
from faultlens.servers.lsp.jobs import Jobs
from faultlens.servers.lsp.projects import OpenProject

if TYPE_CHECKING:
    from faultlens.servers.lsp.shown_results import ShownResults

_SUSPECTS = 3


class EditorCommands:
    """Each tells the user how it went, and returns the same sentence; None if it was cancelled."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.jobs = Jobs(editor.server)

    async def localize(self, project: OpenProject, test: str | None = None, *, is_quiet: bool = False) -> str | None:
        """With a `test`, the sentence is about that one."""
        testing = self._editor.settings.testing(project.root)

        def work(progress: Progress) -> "ShownResults":
            from faultlens.localization.causes.options import ExperimentOptions
            from faultlens.localization.explaining import IncrementalOptions
            from faultlens.localization.localizing import investigate
            from faultlens.servers.lsp.shown_results import ShownResults

            return ShownResults(
                investigate(
                    path=project.root,
                    testing=testing,
                    top=_SUSPECTS,
                    progress=progress,
                    experiments=ExperimentOptions(),
                    incremental=IncrementalOptions(),
                )
            )

        try:
            results = await self.jobs.run("Running tests", work)
        except (FaultlensError, OSError) as error:
            return self._said(str(error), types.MessageType.Error)
        if results is None:
            return None
        self.show(project, results)
        for warning in results.found.result.warnings:
            self._editor.server.window_log_message(types.LogMessageParams(types.MessageType.Warning, warning))
        sentence = results.summary(test) + _about_unsaved(project)
        return sentence if is_quiet and not results.found.result.runner_failure else self._said(sentence)

    def show(self, project: OpenProject, results: "ShownResults | None") -> None:
        """In place of the earlier ones."""
        paths = {path for one in (project.results, results) if one for path in one.paths}
        project.results, project.patch = results, None
        self._editor.publish(project, sorted(paths))
        server = self._editor.server
        if able := server.client_capabilities.workspace:
            if able.inlay_hint and able.inlay_hint.refresh_support:
                server.workspace_inlay_hint_refresh(None)
            if able.code_lens and able.code_lens.refresh_support:
                server.workspace_code_lens_refresh(None)

    async def fix(self, project: OpenProject) -> str | None:
        from faultlens.reports.repair.wording import cautions, evidence, headline

        testing = self._editor.settings.testing(project.root)

        def work(progress: Progress) -> FixResult:
            from faultlens.repair.fixing import FixOptions, repair

            return repair(FixOptions(path=project.root, testing=testing), progress)

        try:
            patch = await self.jobs.run("Looking for a patch", work)
        except (FaultlensError, OSError) as error:
            return self._said(str(error), types.MessageType.Error)
        if patch is None:
            return None
        doubts = [caution for change in patch.changes for caution in cautions(change)]
        sentence = "\n".join(
            f"{one.rstrip('.')}." for one in (headline(patch), evidence(patch), *doubts, *patch.warnings)
        )
        if not patch.changes:
            return self._said(sentence)
        if (edit := offers.edit_for(patch, project, to_confirm=True)) is None:
            return self._said("A patch was found, but not for the text in the editor. Save the files, and try again.")
        project.patch = patch
        if not self._can_preview():
            return self._said(f"{sentence}\nA code action in {patch.changes[0].path} applies it.")
        self._editor.server.workspace_apply_edit(types.ApplyWorkspaceEditParams(edit, offers.title_of(patch)))
        return self._said(sentence)

    def _can_preview(self) -> bool:
        able = self._editor.server.client_capabilities.workspace
        edits = able and able.apply_edit and able.workspace_edit
        return bool(edits and edits.document_changes and edits.change_annotation_support)

    def _said(self, sentence: str, kind: types.MessageType = types.MessageType.Info) -> str:
        self._editor.say(sentence, kind)
        return sentence


def _about_unsaved(project: OpenProject) -> str:
    unsaved = project.unsaved()
    return f"\nThe tests ran the saved version of {', '.join(unsaved)}." if unsaved else ""
