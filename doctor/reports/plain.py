"""Keeps the user's text from acting on a terminal or a page."""

import re

_ACTIVE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def make_printable(text: str, keep_lines: bool = False) -> str:
    """Control characters are spelt out, as in \\x1b."""

    def spell_out(match: re.Match[str]) -> str:
        return "\n" if keep_lines and match[0] == "\n" else match[0].encode("unicode_escape").decode()

    return _ACTIVE.sub(spell_out, text.replace("\r\n", "\n") if keep_lines else text)
