"""pip and setuptools."""

from zoodoctor.logs.dialect import Dialect, Part, Tool

DIALECT = Dialect(
    Tool.PIP,
    programs=r"pip[\d.]*|setup\.py",
    clues=r"\bpip[\d.]* install|^\s*Collecting |satisfies the requirement|Building wheel|^Successfully installed"
    r"|^running install|suitable distribution|Preparing metadata|[\\/]pip[\\/]|^Obtaining file"
    r"|No matching distribution",
    lines={
        Part.SUCCESS: r"Successfully\ installed",
        Part.QUIET: r"ERROR:\ (?:\S+\ \d\S*\ (?:requires|has\ requirement)|pip's\ dependency\ resolver|After\ October)",
        Part.FAILURE: r"""
            \s*(?:Could\ not\ find\ a\ version|No\ matching\ distribution|Failed\ (?:building\ wheel|to\ build))
            | \s*×[ ]""",
    },
    fatal=r"No matching distribution|suitable distribution|Could not build wheels|metadata-generation-failed",
    starts=r"^Collecting |^Obtaining |^Processing [./]|^running install$",
    wrappers=r"(?:error: )?subprocess-exited-with-error|note: This .*|hint: .*",
    landmarks=("Successfully installed",),
)
