"""Declaration, parsing and serialisation of settings."""

import dataclasses
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType
from typing import Any, ClassVar, Self

from thesis_ae.errors import UserError

MAX_LAYERS = 64
MAX_WIDTH = 100_000
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Setting:
    """The specification of one setting. Its type is the type of `default`.

    Attributes
    ----------
    name : str
        Its key in `--set`, in records and in stage keys. The attribute's name may differ.
    default : bool, int, float, str or tuple of int
    description : str
    low, high : float, default=0 and 1e9
        Inclusive range of a number.
    choices : collection of str, or a function that returns one
        Valid values of a string.
    per_layer : bool, default=False
        Whether a string may be a comma-separated list of `choices`.
    reset : bool, default=False
        Whether switching to the algorithm that declares it restores `default`.
    omit_default : bool, default=False
        Whether stage keys omit it at `default`. Set it on a setting that is added to an existing
        algorithm, so that the existing keys stay valid.
    scope : str, default="all"
        The stages that a setting of `Recipe` applies to, for the docs.
    """

    name: str
    default: Any
    description: str
    low: float = 0
    high: float = 1e9
    choices: Collection[str] | Callable[[], Collection[str]] = ()
    per_layer: bool = False
    reset: bool = False
    omit_default: bool = False
    scope: str = "all"

    def get_choices(self) -> list[str]:
        """Return the valid values of a string setting."""
        return list(self.choices() if callable(self.choices) else self.choices)

    def parse(self, value: Any) -> Any:
        """Convert `value`, or its text, to this setting's type. Raise UserError if invalid."""
        if isinstance(self.default, tuple):
            is_list = isinstance(value, tuple | list)
            return parse_layers(format_layers(value) if is_list else str(value), self.name)
        text = str(value).strip().lower()
        if isinstance(self.default, str):
            items = [text]
            if self.per_layer:
                parts = value if isinstance(value, tuple | list) else text.split(",")
                items = [str(part).strip().lower() for part in parts]
            if items and set(items) <= set(self.get_choices()):
                return ",".join(items)
            expected = "one of " + ", ".join(self.get_choices())
        elif isinstance(self.default, bool):
            if text in _BOOLEANS:
                return _BOOLEANS[text]
            expected = "true or false"
        else:
            try:
                number = type(self.default)(text)
                if self.low <= number <= self.high:
                    return number
            except ValueError:
                pass
            kind = "an integer" if isinstance(self.default, int) else "a number"
            expected = f"{kind} from {self.low:g} to {self.high:g}"
        raise UserError(f"`{self.name}` is {str(value)[:80]!r}, but must be {expected}.")


def setting(name: str, default: Any, description: str, **options: Any) -> Any:
    """Declare a dataclass field as a setting. The parameters are the attributes of `Setting`."""
    specification = Setting(name, default, description, **options)
    return dataclasses.field(default=default, metadata={"setting": specification})


def get_declared_settings(cls: type) -> Mapping[str, Setting]:
    """Return the settings that the dataclass `cls` declares, by attribute name."""
    return _read_declared_settings(cls)


@cache
def _read_declared_settings(cls: type) -> dict[str, Setting]:
    fields = dataclasses.fields(cls)
    return {field.name: field.metadata["setting"] for field in fields if field.metadata}


@dataclass(frozen=True)
class Algorithm:
    """Base class of pre-trainers and optimisers: a frozen dataclass whose fields are settings.

    Attributes
    ----------
    name : str
        The value of `pretrain` or `optimizer` that selects it.
    version : int, default=1
        Increment it when the results change: cached stages and records that used it become stale.
    recipe_defaults : mapping
        Values that selecting it gives to settings that it does not declare itself.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    recipe_defaults: ClassVar[Mapping[str, Any]] = MappingProxyType({})

    @classmethod
    @cache
    def get_settings(cls) -> Mapping[str, Setting]:
        """Return the settings that it declares, by `Setting.name`."""
        return {declared.name: declared for declared in get_declared_settings(cls).values()}

    @classmethod
    def get_implied_values(cls) -> dict[str, Any]:
        """Return the values that switching to it sets."""
        settings = cls.get_settings().values()
        return {**cls.recipe_defaults, **{s.name: s.default for s in settings if s.reset}}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Create an instance from the entries of `values` that it declares."""
        declared = get_declared_settings(cls).items()
        return cls(**{attribute: values.get(s.name, s.default) for attribute, s in declared})

    def serialize(self) -> dict[str, Any]:
        """Return the values that determine its result, by `Setting.name`."""
        return {
            declared.name: getattr(self, attribute)
            for attribute, declared in get_declared_settings(type(self)).items()
            if not (declared.omit_default and getattr(self, attribute) == declared.default)
        }


class Registry[T: Algorithm](dict[str, type[T]]):
    """Algorithm classes by name."""

    def register[C: type](self, cls: C) -> C:
        """Add `cls` under `cls.name` and return it. A redefinition replaces the earlier class."""
        name = getattr(cls, "name", "")
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name in ("none", "deep"):
            raise ValueError(
                f"{cls.__name__}.name is {name!r}, but must be a lower-case identifier other than "
                "'none' and 'deep', such as 'alt-rbm'."
            )
        if name in self and is_builtin(self[name]):
            raise ValueError(f"{cls.__name__}.name is {name!r}, which is a built-in algorithm.")
        if "__dataclass_fields__" not in vars(cls):
            raise TypeError(f"{cls.__name__} must be decorated with @dataclass(frozen=True).")
        if names := [field.name for field in dataclasses.fields(cls) if not field.metadata]:
            raise TypeError(f"{cls.__name__}.{names[0]} must be declared with setting().")
        self[name] = cls
        return cls


def is_builtin(cls: type) -> bool:
    """Return whether this package defines `cls`."""
    return cls.__module__.startswith("thesis_ae.")


def parse_layers(text: str, name: str = "layers") -> tuple[int, ...]:
    """Parse widths such as `1000-500-30`. Commas, and leading or trailing dashes, are accepted."""
    parts = re.split(r"\s*[-,]\s*", text.strip().removesuffix("-").removeprefix("-"))
    if parts == [""]:
        return ()
    if len(parts) > MAX_LAYERS or not all(
        re.fullmatch("[0-9]{1,6}", part) and 0 < int(part) <= MAX_WIDTH for part in parts
    ):
        raise UserError(
            f"`{name}` is {text[:80]!r}, but must be up to {MAX_LAYERS} integers from 1 to "
            f"{MAX_WIDTH:,} joined by dashes, such as 1000-500-250-30."
        )
    return tuple(map(int, parts))


def format_layers(layers: Sequence[int]) -> str:
    """Join widths with dashes."""
    return "-".join(map(str, layers))
