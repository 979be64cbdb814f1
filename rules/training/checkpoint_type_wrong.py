from collections.abc import Iterator

from zoodoctor.kit import (
    OPTIMIZER_SLOT,
    Alternative,
    Case,
    Edit,
    Finding,
    Fix,
    Hit,
    Rule,
    Sign,
    Stage,
    Tool,
    Weight,
    clues,
    indentation,
    line_break,
    needs,
)

_FIX = (
    'Set fine_tune_checkpoint_type: "detection" in train_config (old configs: from_detection_checkpoint: '
    "true; CenterNet "
    'before mid-2021: "fine_tune").'
)
_TYPES = ("", "detection", "classification", "full", "fine_tune")


def _lacks_scope(case: Case, hit: Hit) -> bool:
    run = case.run
    misses = (
        [found["name"] for found in run.find_all("Variable [{name}] ...available in checkpoint", anywhere=True)]
        if run
        else []
    )
    weights = [name for name in misses if not OPTIMIZER_SLOT.search(name) and name != "global_step"]
    if weights:
        return "FeatureExtractor/" not in weights[0]
    return clues.tool_is(Tool.TRAINER)(case, hit)


class CheckpointTypeWrong(Rule):
    """`fine_tune_checkpoint_type` does not say what the checkpoint is.

    The field decides which names are looked up. Several zoo configs say `classification`, or nothing, while the
    downloaded checkpoint is a whole detector. Use `full` only when the heads stay as they are.
    """

    id = "checkpoint-type-wrong"
    stage = Stage.CHECKPOINT
    avoid = "Removing fine_tune_checkpoint. That stops the error by training from scratch."
    signs = (
        Sign(
            ("No variables to save",),
            "None of the model's variables was found in the checkpoint, because it is read as a classifier's",
            _FIX,
            when=_lacks_scope,
        ),
        Sign(
            (
                "Python objects were not bound to checkpointed values",
                "Python objects that were not bound to checkpointed values",
                "Nothing except the root object matched a checkpointed value",
            ),
            "The checkpoint's objects do not bind to the model, as when a detector's is read as a classifier's",
            _FIX,
            when=clues.tool_is_not(Tool.EXPORTER),
            weight=Weight.LIKELY,
            alternatives=(
                Alternative(
                    "checkpoint-model-mismatch",
                    'if the type is "detection" already, the checkpoint is of another model',
                ),
            ),
        ),
        Sign(
            (
                "has no attribute 'get_model'",
                "Not supported fine_tune_checkpoint_type",
                "Not supported fine tune checkpoint type",
                "Checkpoint type ... not supported",
                "Unknown fine tune checkpoint type",
            ),
            "This model does not support the fine_tune_checkpoint_type that the config gives",
            _FIX,
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        for pipeline, checkpoint, weights in needs.fine_tunings(case):
            train, document = pipeline.root.find("train_config"), pipeline.document
            if train is None or pipeline.fine_tune is None:
                continue
            field = train.find("fine_tune_checkpoint_type")
            stated = field.text if field else ""
            effective = stated or ("detection" if train.flag("from_detection_checkpoint") else "classification")
            actual = "detection" if weights.is_detector else "classification"
            if stated in _TYPES and (effective == "classification") == (actual == "classification"):
                continue
            if field:
                edit = document.set_string(field, actual)
            else:
                start = pipeline.fine_tune.start
                line = (
                    "fine_tune_checkpoint_type: "
                    f'"{actual}"{line_break(document.text)}{indentation(document.text, start)}'
                )
                edit = Edit(pipeline.shown, start, start, line)
            said = f'is "{stated}"' if stated else f'is not set, which means "{effective}"'
            yield self.error(
                f"fine_tune_checkpoint_type {said}, but {checkpoint.shown} is a "
                f"{'detector' if weights.is_detector else 'classifier'}'s",
                [document.evidence(field or pipeline.fine_tune)],
                Fix.repair(f'Set fine_tune_checkpoint_type: "{actual}".', (edit,), is_safe=True),
                fault=actual,
            )
