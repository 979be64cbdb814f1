import re
from collections.abc import Iterator
from pathlib import Path

from zoodoctor import places
from zoodoctor.case import Case
from zoodoctor.finding import Finding
from zoodoctor.project.pipeline import PLACEHOLDER_WORD
from zoodoctor.project.project import Project
from zoodoctor.project.references import Reference, Status
from zoodoctor.prose import listed, sentences
from zoodoctor.readers.files import Kind
from zoodoctor.readers.log.lines import Part
from zoodoctor.rule import Rule, Sign, Stage
from zoodoctor.rules import needs


class PlaceholderPath(Rule):
    """A template's placeholder was left in the config.

    There are usually five: `fine_tune_checkpoint`, and `input_path` and `label_map_path` in both readers. They are
    normal in a download as it was shipped, and matter only for training and evaluation.
    """

    id = "placeholder-path"
    stage = Stage.PATHS
    signs = (
        Sign(
            (PLACEHOLDER_WORD,),
            f"The config still says {PLACEHOLDER_WORD}",
            f"Replace every {PLACEHOLDER_WORD} with a real path: in fine_tune_checkpoint, and in input_path and "
            "label_map_path of both readers.",
            when=lambda _, hit: (
                "ParseError" not in hit.line.text
                and (
                    hit.line.part is Part.FAILURE
                    or re.search(r"(?i)no such file|not found|failed to|cannot find", hit.line.text)
                )
            ),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        project = needs.project(case)
        for pipeline in needs.training_configs(case):
            left = [r for r in project.training.references if r.pipeline is pipeline and r.status is Status.PLACEHOLDER]
            if not left:
                continue
            meant = [(reference, _only_candidate(project, reference)) for reference in left]
            edits = tuple(pipeline.document.set_string(r.field, r.spelling_of(path)) for r, path in meant if path)
            undecided = [reference.field.name for reference, path in meant if path is None]
            word = PLACEHOLDER_WORD if any(PLACEHOLDER_WORD in r.text for r in left) else "a placeholder"
            yield self.error(
                f"{pipeline.document.file.name} still has {word} in {listed(r.field.name for r in left)}",
                [pipeline.document.evidence(reference.field) for reference in left],
                sentences(
                    f"Put in the real {listed(undecided)}." if undecided else None,
                    "--fix fills in each path that only one file of the project can be." if edits else None,
                ),
                fault="placeholder",
                edits=edits,
            )


def _only_candidate(project: Project, reference: Reference) -> Path | None:
    name = places.base_name(reference.text)
    if reference.is_checkpoint:
        downloads = [export.checkpoint for export in project.exports if export.is_download and export.checkpoint]
        paths = [found.prefix for found in downloads if found.prefix.name == name]
    elif reference.field.name == "label_map_path":
        paths = [file.path for file in project.of_kind(Kind.LABEL_MAP)]
    else:
        paths = [file.path for file in project.of_kind(Kind.TFRECORD) if file.name == name]
    return paths[0] if len(paths) == 1 else None
