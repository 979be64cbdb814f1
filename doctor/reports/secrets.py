"""Find secrets in a text: by the name that they stand under, and by their own form."""

import re
from collections.abc import Iterator
from functools import cache

_SECRET_WORD = r"(?:token|passw(?:or)?d|secret|api[_.-]?key|access[_.-]?key|credentials?|passphrase)"
_SECRET_NAME = rf"[\w-]*(?:{_SECRET_WORD}|signature)[\w-]*"
_KEY_NAME = r"(?:account|shared_?access|secret|private|api|auth|subscription|license|client|wandb)[_.-]?key"
_VALUE = r"""(?P<it>"[^"\n]*"|'[^'\n]*'|[^\s"'&]+)"""
_QUOTED = r"""(?P<it>"[^"\n]+"|'[^'\n]+')"""
_ASSIGNED = r"""["']?\]?\s*(?::\s*str\s*=|=>|[=:])\s*[bfr]?"""
_UPPER_NAME = r"(?:[A-Z][A-Z\d]{0,30}_){1,5}(?:KEY|PASS|PWD|PW|AUTH|DSN|SAS|PAT)"
# In each pattern, the group `it` is the secret.
_BY_NAME = (
    r"://(?P<it>[^\s/@]{1,300})@",
    rf"(?i)(?<![\w-])--?(?:{_SECRET_NAME}|pass|pwd|auth|key)(?:=|\s+(?!-)){_VALUE}",
    rf"(?i)[?&](?:{_SECRET_NAME}|key|sig|auth|code)=(?P<it>[^\s&\"']+)",
    r"(?i)\b(?:Bearer|Authorization['\"]?\]?\s*[:=,]\s*f?['\"]?(?:\w+(?= \S{8}))?) ?(?P<it>[\w.~+/=-]{8,})",
    rf"(?i)(?<![\w/])\w{{0,40}}(?:{_SECRET_WORD}|{_KEY_NAME}|cookie)(?:_?id)?{_ASSIGNED}{_VALUE}",
    rf"(?i)(?<![\w/])(?:pwd|pass)(?:['\"]\]?\s*[=:]|\s*=)\s*(?!['\"]?/){_VALUE}",
    rf"(?<![\w/-]){_UPPER_NAME}{_ASSIGNED}{_VALUE}",
    rf"""\(\s*["'](?:(?i:[\w.-]{{0,40}}(?:{_SECRET_WORD}|{_KEY_NAME}))|{_UPPER_NAME})["']\s*,\s*{_QUOTED}""",
    rf"(?i)(?:%env|setx?|setenv|\bENV|login \S+) \w{{0,40}}{_SECRET_WORD} +{_VALUE}",
    rf"(?i)<\w{{0,40}}{_SECRET_WORD}>(?P<it>[^<\s]+)</",
    rf"""(?i)(?:auth\w{{0,20}}\s*=?\s*|\.login)\(\s*(?:["'][^"'\n]{{0,100}}["']\s*,\s*)?{_QUOTED}""",
    r"""(?<!\S)(?:-u|--user|--proxy-user)[ =]?["']?(?P<it>[^\s:"'/\\]{2,100}:[^\s"']+)""",
    rf"\b(?:login|sshpass|mysql\w*|redis-cli)\b[^\n|;&]{{0,100}}? -[pa] ?{_VALUE}",
    r"\b(?P<it>(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[abp]-|AKIA|AIza|eyJ|ya29\.)[\w.-]{12,})",
    r"PRIVATE KEY-----(?P<it>[\w\s+/=\\]{20,})",
)
_NEAR_A_SECRET = re.compile(rf"(?i)(?:{_SECRET_WORD}|auth|login|key\b|pwd)[^\n]{{0,60}}\Z")
_WORD = re.compile(r"(?<![\w+/=.-])[\w+.-]{10,}={0,2}(?![\w/])")
_RUN = re.compile(r"[A-Za-z\d]{16,}")
_BASE64 = re.compile(r"(?<![\w+/-])[\w+/-]{30,}={0,2}")
_READABLE = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_HASH_OR_SYMBOL = re.compile(r"(?i:sha\d{1,3}|md5|hash|digest|checksum)\W{1,3}[\w+/-]*\Z|\b_*Z[NTS]\w*\Z")
_FORMATS = (
    "AWS Access Key", "Discord Bot Token", "GitHub Token", "GitLab Token", "Mailchimp Access Key", "OpenAI Token",
    "PyPI Token", "SendGrid API Key", "Slack Token", "Square OAuth Secret", "Stripe Access Key", "Telegram Bot Token",
    "Twilio API Key",
)  # fmt: skip

Span = tuple[int, int]


def find_secrets(text: str) -> list[Span]:
    """Return the spans of the secrets, in order and without overlaps."""
    spans: list[Span] = []
    for start, end in sorted([*_find_by_name(text), *_find_by_format(text), *_find_by_randomness(text)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _find_by_name(text: str) -> Iterator[Span]:
    for pattern in _BY_NAME:
        for match in re.finditer(pattern, text):
            if not match["it"].startswith("<") and match["it"] != "None":
                yield match.span("it")
    # Any other way to pass a secret still puts a word such as "login" shortly before it.
    for match in _WORD.finditer(text):
        if _mixes_letters_and_digits(match[0]) and _NEAR_A_SECRET.search(_read_before(text, match)):
            yield match.span()


@cache
def _list_formats() -> list[re.Pattern[str]]:
    """Only the library's patterns are used. Its scanner could ask the issuer whether a key is live."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors = get_mapping_from_secret_type_to_class()
    return [pattern for name in _FORMATS if name in detectors for pattern in detectors[name].denylist]


def _find_by_format(text: str) -> Iterator[Span]:
    for pattern in _list_formats():
        yield from (match.span() for match in pattern.finditer(text))


def _find_by_randomness(text: str) -> Iterator[Span]:
    """Node names are made of words, and hashes of hexadecimal digits. Both stay readable."""
    for match in (*_RUN.finditer(text), *_BASE64.finditer(text)):
        if _looks_random(match[0]) and not _HASH_OR_SYMBOL.search(_read_before(text, match) + match[0][:4]):
            yield match.span()


def _read_before(text: str, match: re.Match[str]) -> str:
    return text[max(0, match.start() - 80) : match.start()]


def _mixes_letters_and_digits(word: str) -> bool:
    runs = re.findall(r"[A-Za-z\d]{10,}", word)
    return any(sum(map(str.isdigit, run)) >= 3 and not run.isdigit() for run in runs)


def _looks_random(word: str) -> bool:
    runs = re.findall(r"[A-Za-z\d]+", word)
    characters = "".join(run for run in runs if not re.fullmatch(r"[\da-f]{7,}|[\dA-F]{7,}|0x\w+|\d+", run))
    if len(characters) < 16 or len(characters) < 8 * len(runs):
        return False
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", characters)
    has_both_cases = characters not in (characters.lower(), characters.upper())
    if not has_both_cases:
        return len(characters) >= 24 and len(pieces) >= 9 and not re.search(r"\dx\d|[a-z]{12}", characters)
    readable = sum(map(len, _READABLE.findall(characters)))
    return len(characters) < 3.2 * len(pieces) and readable < 0.6 * len(characters)
