from zoodoctor.kit import Rule, Sign, Stage

_FIX = "Raise num_steps above the checkpoint's step to train on, or train into a new, empty folder to start afresh."


class TrainingSkipped(Rule):
    """The training folder is already at or past `num_steps`, so the trainer does nothing.

    `num_steps` counts from step 0, not from where a run resumes. The trainer ends at once, and without an error.
    """

    id = "training-skipped"
    stage = Stage.CHECKPOINT
    signs = (
        Sign(
            ("Skipping training since max_steps has already saved",),
            "Nothing was trained: the checkpoint in model_dir has already reached num_steps",
            _FIX,
            in_warnings=True,
            survives_success=True,
        ),
    )
