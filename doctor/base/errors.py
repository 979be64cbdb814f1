"""The two ways in which input stops a reader."""


class Refusal(Exception):
    """The examination cannot be made. The message is for the user, and the exit status is 2."""


class Damaged(Exception):
    """A file is not the well-formed thing that it starts as. Rules turn this into a finding."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line
