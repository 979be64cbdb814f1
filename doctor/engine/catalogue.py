"""Finds the rules: every Rule subclass in a module below zoodoctor.rules."""

import importlib
import pkgutil
from functools import cache

from zoodoctor.base.errors import Refusal
from zoodoctor.base.prose import nearest

from .rule import Rule

_PACKAGE = "zoodoctor.rules"


@cache
def all_rules() -> dict[str, Rule]:
    rules = []
    for found in pkgutil.walk_packages(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}."):
        for value in vars(importlib.import_module(found.name)).values():
            if isinstance(value, type) and issubclass(value, Rule) and value.__module__ == found.name:
                rules.append(value())
    return {rule.id: rule for rule in sorted(rules, key=lambda rule: rule.id)}


def rule_named(name: str) -> Rule:
    if name not in all_rules():
        guess = nearest(name, all_rules(), 0.5)
        raise Refusal(
            f"There is no rule named {name}." + (f" The nearest is {guess}." if guess else " See `zoodoctor rules`.")
        )
    return all_rules()[name]
