"""Rewrites the generated tables of settings.md from the declarations in `thesis_ae.config`."""

import re
from pathlib import Path

from thesis_ae.config.optimizers import OPTIMIZERS
from thesis_ae.config.pretrainers import PRETRAINERS, get_default_rates
from thesis_ae.config.recipe import get_settings
from thesis_ae.config.settings import Setting

PAGE = Path(__file__).with_name("settings.md")
TYPE_NAMES = {tuple: "integers", bool: "boolean", int: "integer", float: "number", str: "choice"}


def format_value(value: object) -> str:
    return "" if value == () else f"{value:g}" if isinstance(value, float) else str(value).lower()


def format_range(setting: Setting) -> str:
    if type(setting.default) not in (int, float):
        return ", ".join(setting.get_choices())
    if setting.high == Setting.high:
        return f"≥ {setting.low:g}"
    return f"{setting.low:g} to {setting.high:g}"


def format_scope(setting: Setting) -> str:
    names = [
        name
        for name, algorithm in (*PRETRAINERS.items(), *OPTIMIZERS.items())
        if setting.name in algorithm.get_settings()
    ]
    return ", ".join(names) or setting.scope


def format_table(header: str, rows: list[list[str]]) -> str:
    columns = header.split(", ")
    return "".join(f"| {' | '.join(row)} |\n" for row in [columns, ["---"] * len(columns), *rows])


def render_page(text: str) -> str:
    """Return `text` with the table after each `<!-- generated: NAME -->` line replaced."""
    settings = [
        [
            f"`{name}`",
            TYPE_NAMES[type(setting.default)],
            format_value(setting.default),
            format_range(setting),
            format_scope(setting),
            setting.description,
        ]
        for name, setting in get_settings().items()
    ]
    pretrainers = [
        [
            f"`{name}`",
            str(cls.__doc__),
            ", ".join(cls.supported_units),
            *map(format_value, get_default_rates(cls)),
        ]
        for name, cls in PRETRAINERS.items()
    ]
    optimizers = [
        [
            f"`{name}`",
            str(cls.__doc__),
            ", ".join(f"`{key}` {format_value(v)}" for key, v in cls.get_implied_values().items()),
        ]
        for name, cls in OPTIMIZERS.items()
    ]
    tables = {
        "settings": format_table("setting, type, default, range, applies to, meaning", settings),
        "pretrainers": format_table(
            "name, method, hidden units, `pretrain_rate`, `linear_rate`", pretrainers
        ),
        "optimizers": format_table("name, method, selecting it sets", optimizers),
    }
    pattern = r"(<!-- generated: (\w+) -->\n\n)(?:\|.*\n)*"
    return re.sub(pattern, lambda match: match[1] + tables[match[2]], text)


if __name__ == "__main__":
    PAGE.write_text(render_page(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
