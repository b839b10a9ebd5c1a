"""Detection of overrides that have no effect."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from thesis_ae.config.keys import serialize_stage
from thesis_ae.config.recipe import ALIASES, Recipe, get_settings
from thesis_ae.config.settings import Setting
from thesis_ae.config.stages import expand_recipe
from thesis_ae.errors import UserError


def find_unused_settings(names: Iterable[str], recipes: Iterable[tuple[Recipe, int]]) -> list[str]:
    """Return those of `names` that no stage of any recipe depends on.

    A setting is used if another value changes a serialised stage or is invalid. That holds for
    registered extensions too, with no list to maintain.

    Parameters
    ----------
    names : iterable of str
        Names or aliases of settings.
    recipes : iterable of (Recipe, int)
        Each recipe, with the number of features of its data. If empty, nothing is returned.
    """
    settings, distinct = get_settings(), list(dict.fromkeys(recipes))
    return [
        name
        for name in names
        if distinct
        and not any(_is_used(settings[ALIASES.get(name, name)], *pair) for pair in distinct)
    ]


def format_unused_warning(names: Iterable[str], recipes: Iterable[tuple[Recipe, int]]) -> str:
    """Return one warning that lists the result of `find_unused_settings`, or "" if it is empty."""
    unused = find_unused_settings(names, recipes)
    if not unused:
        return ""
    return (
        f"No training stage uses {', '.join(unused)}. "
        "docs/settings.md lists the algorithms that each setting applies to."
    )


def _is_used(setting: Setting, recipe: Recipe, n_features: int) -> bool:
    def serialize(variant: Recipe) -> list[dict[str, Any]]:
        return [serialize_stage(stage) for stage in expand_recipe(variant, n_features)]

    try:
        expected = serialize(recipe)
        return any(
            serialize(dataclasses.replace(recipe, **{setting.name: value})) != expected
            for value in _get_probe_values(setting)
        )
    except UserError:
        return True


def _get_probe_values(setting: Setting) -> list[Any]:
    match setting.default:
        case tuple():
            return [(1,), (2,)]
        case bool():
            return [False, True]
        case str():
            return setting.get_choices()
        case number:
            # Both ends of the range may disable a feature, as they do for `input_rank`.
            values = setting.low, min(setting.low + 1, setting.high), setting.high
            return [type(number)(value) for value in values]
