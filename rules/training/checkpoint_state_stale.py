from collections.abc import Iterator

from zoodoctor import places
from zoodoctor.case import Case
from zoodoctor.errors import Damaged
from zoodoctor.finding import Evidence, Finding, Severity
from zoodoctor.project.checkpoints import newest
from zoodoctor.rule import Rule, Stage, need
from zoodoctor.rules import needs


class CheckpointStateStale(Rule):
    """The file named `checkpoint` names a checkpoint that is not there.

    The trainer, the evaluator and `exporter_main_v2.py` look up the newest step in it. It goes stale when steps are
    deleted, or when a folder is moved and the file holds absolute paths. `--fix` writes one that names what is there.
    """

    id = "checkpoint-state-stale"
    stage = Stage.CHECKPOINT

    def in_files(self, case: Case) -> Iterator[Finding]:
        project = needs.project(case)
        for file, state in need(project.states, "no checkpoint state file").items():
            present = newest(project.checkpoints_in(file.path.parent))
            remedy = (
                f"Make it name {present.prefix.name}; --fix writes such a file."
                if present
                else "Copy the checkpoint's files there, or delete it."
            )
            if isinstance(state, Damaged):
                evidence = Evidence(file.shown, state.line, state.reason)
                yield self.error(
                    f"{file.shown} cannot be read as a checkpoint state file", [evidence], remedy, fault="damaged"
                )
            elif state.encoding_trouble:
                evidence = Evidence(file.shown, 1, state.text.partition("\n")[0].strip())
                yield self.error(
                    f"{file.shown} {state.encoding_trouble}, which TensorFlow cannot read",
                    [evidence],
                    remedy,
                    fault="encoding",
                )
            elif project.is_stale(file):
                named = state.latest.text
                evidence = Evidence(
                    file.shown, state.line_of(state.latest), f"model_checkpoint_path: {state.latest.raw}"
                )
                has_moved = (
                    places.is_absolute(named)
                    and project.checkpoint(file.path.with_name(places.base_name(named) or "-")).exists
                )
                title = f"{file.shown} names {named}, which " + (
                    "is where the folder lay before it was moved" if has_moved else "does not exist"
                )
                yield self.finding(
                    Severity.WARNING if has_moved else Severity.ERROR,
                    title,
                    [evidence],
                    remedy,
                    fault=f"moved {has_moved}",
                )
