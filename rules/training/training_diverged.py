from zoodoctor.kit import Alternative, Rule, Sign, Stage, Weight

_FIX = (
    "Check the records' boxes with `zoodoctor check`, lower the learning rate (in proportion, if you cut the batch "
    "size), and restart from a checkpoint from before the NaN."
)


class TrainingDiverged(Rule):
    """The loss became NaN or infinite.

    A steady rise before it points to a learning rate that is too high, often after the batch size was cut. One spike
    among normal losses points to a bad example. TensorFlow 2 logs `nan` and carries on.
    """

    id = "training-diverged"
    stage = Stage.DATA
    signs = (
        Sign(
            (
                "Model diverged with loss = NaN",
                "NaN loss during training",
                "LossTensor is inf or nan",
                "Tensor had NaN values",
                "Nan in summary histogram",
            ),
            "Training diverged: the loss became NaN",
            _FIX,
            alternatives=(
                Alternative("box-coordinates-invalid", "run `zoodoctor check` on the project, which reads the boxes"),
            ),
        ),
        Sign(
            ("loss=nan", "loss=inf", "'Loss/total_loss': nan", "Loss/total_loss: nan"),
            "Training diverged: the loss is no number, and the run goes on learning nothing",
            _FIX,
            in_warnings=True,
            survives_success=True,
            weight=Weight.LIKELY,
        ),
    )
