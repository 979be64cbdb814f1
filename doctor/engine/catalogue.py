"""Finds the rules: every Rule subclass in a module below zoodoctor.rules."""

import importlib
import pkgutil
from functools import cache

from zoodoctor.base.errors import Refusal
from zoodoctor.base.prose import find_nearest

from .rule import Rule

_PACKAGE = "zoodoctor.rules"


@cache
def load_rules() -> dict[str, Rule]:
    rules = []
    for found in pkgutil.walk_packages(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}."):
        for value in vars(importlib.import_module(found.name)).values():
            if isinstance(value, type) and issubclass(value, Rule) and value.__module__ == found.name:
                rules.append(value())
    return {rule.id: rule for rule in sorted(rules, key=lambda rule: rule.id)}


def get_rule(name: str) -> Rule:
    if name not in load_rules():
        guess = find_nearest(name, load_rules(), 0.5)
        raise Refusal(
            f"There is no rule named {name}." + (f" The nearest is {guess}." if guess else " See `zoodoctor rules`.")
        )
    return load_rules()[name]
