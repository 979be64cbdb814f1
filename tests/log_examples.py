"""The logs of rules/examples, each as its rule, its kind, the words that its finding must hold, and its text."""

import re
from pathlib import Path

EXAMPLES = [
    (path.stem, *section)
    for path in sorted((Path(__file__).parent / "rules/examples").glob("*.txt"))
    for section in re.findall(r"(?ms)^=== (\w+)(?:: ([^\n]*))?\n(.*?)(?=^=== |\Z)", path.read_text(encoding="utf-8"))
]
