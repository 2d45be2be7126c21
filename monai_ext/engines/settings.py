"""What each workflow's settings are: the type of each, and what becomes of it.

A config may hold more than these, such as a method's `size`. Such a setting is part of the recipe, and has to be
referred to, so only a setting with a type to check or another role needs a line here.
"""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from monai_ext.errors import InputError
from monai_ext.inference.configs import references


class Role(Enum):
    """What a setting belongs to."""

    RECIPE = auto()
    """How the model is made and run. It must stay when a training is resumed, and passes into the trained bundle."""
    INPUT = auto()
    """What one training starts from. It must stay when that is resumed, and does not pass into the bundle."""
    CALL = auto()
    """One call on one machine. It may change when a training is resumed, and does not pass into the bundle."""
    WIRING = auto()
    """How the config's parts are put together; MONAI or `run` reads it."""


@dataclass(frozen=True)
class Setting:
    """One top-level key of a config.

    Attributes:
        kind: the type that its value is checked against and converted to.
        private: it may say where things are on this machine, or hold a password, so an archive gets `default`.
    """

    role: Role
    kind: Any = Any
    private: bool = False
    default: Any = None


_EVERY_WORKFLOW = {
    "bundle_root": Setting(Role.CALL, Path, private=True, default="."),
    "dataset_dir": Setting(Role.CALL, Path | None, private=True),
    "output_dir": Setting(Role.CALL, Path, private=True, default="out"),
    "device": Setting(Role.CALL),
    "precision": Setting(Role.CALL, Literal["auto", "float32", "bfloat16"]),
    "compile": Setting(Role.CALL),
    "checkpoint": Setting(Role.INPUT, Path | None),
    "guess_scale": Setting(Role.RECIPE, bool),
    **dict.fromkeys(("_meta_", "imports", "initialize", "run", "finalize", "segmenter"), Setting(Role.WIRING)),
}
_WITH_LABELS = {
    "manifest": Setting(Role.INPUT, Path),
    "use_mlflow": Setting(Role.CALL, bool),
    "mlflow_uri": Setting(Role.CALL, str | None, private=True),
    **dict.fromkeys(("manifest_def", "tracker"), Setting(Role.WIRING)),
}
INFERENCE = {**_EVERY_WORKFLOW, "stack": Setting(Role.CALL, bool), "evaluator": Setting(Role.WIRING)}
EVALUATE = {**_EVERY_WORKFLOW, **_WITH_LABELS, "evaluator": Setting(Role.WIRING)}
TRAIN = {
    **_EVERY_WORKFLOW,
    **_WITH_LABELS,
    "seed": Setting(Role.RECIPE, int),
    "learning_rate": Setting(Role.RECIPE, float),
    "crop": Setting(Role.RECIPE),
    "teacher": Setting(Role.INPUT),
    "fast_model": Setting(Role.CALL, bool),
    **dict.fromkeys(("train", "validate", "train::trainer", "checked_manifest"), Setting(Role.WIRING)),
}


class Settings:
    """A config's raw values, overrides included, in a wrapper that MONAI's parser leaves alone."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = dict(values)
        self.described = TRAIN if "train" in values else EVALUATE if "manifest_def" in values else INFERENCE

    def setting(self, name: str) -> Setting:
        return self.described.get(name, Setting(Role.RECIPE))

    def having(self, *roles: Role) -> dict[str, Any]:
        """The values of the settings with any of these roles."""
        return {name: value for name, value in self.values.items() if self.setting(name).role in roles}

    def parameters(self, **more: Any) -> dict[str, Any]:
        """What is worth recording of a run: no wiring, and no store address, which may hold a password."""
        recorded = self.having(Role.RECIPE, Role.INPUT, Role.CALL)
        return {**{name: value for name, value in recorded.items() if name != "mlflow_uri"}, **more}

    def portable(self) -> dict[str, Any]:
        """The values, with none that is private to this machine."""
        reset = {name: self.setting(name).default for name in self.values if self.setting(name).private}
        return {**self.values, **reset}

    def checked(self) -> Settings:
        """The same settings, each as its type.

        Raises:
            InputError: for a wrong value, or a name that nothing uses, which MONAI would take in silence.
        """
        self._reject_unused()
        return Settings({name: self._converted(name, value) for name, value in self.values.items()})

    def _reject_unused(self) -> None:
        used = {*self.described, "settings", *references(self.values)}
        used |= {name.split("::")[0] for name in used}
        nested = [f"{group}::{key}" for group in ("train", "validate") for key in self.values.get(group, ())]
        names = [*self.values, *nested]
        for name in names:
            if name not in used:
                close = difflib.get_close_matches(name, [other for other in names if other in used], 1)
                raise InputError(f"unknown setting --{name}" + (f"; did you mean --{close[0]}?" if close else ""))

    def _converted(self, name: str, value: Any) -> Any:
        kind = self.setting(name).kind
        if references(value) or str(value).startswith("$"):
            return value
        if kind in (Path, Path | None) and isinstance(value, int | float):
            value = str(value)  # The command line turns a folder named 2024 into a number,
        if kind is Any:  # and leaves `true` as text.
            return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise InputError(f"--{name} {value}: {error.errors()[0]['msg'].lower()}") from None
