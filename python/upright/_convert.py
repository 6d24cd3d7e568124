"""Python's values in the forms that the engine takes."""

import json
import numbers as abstract
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upright.errors import InputError


def numbers(given: Any, names: Sequence[str] = ()) -> NDArray[np.float64]:
    """A contiguous copy in double precision, in the order of `names` if it has those as labels.

    Masked elements become NaN.
    """
    labels = getattr(getattr(given, "dtype", None), "names", None) or (given.keys() if hasattr(given, "keys") else ())
    if names and set(names) <= set(labels):
        given = np.stack([numbers(given[name]) for name in names], axis=-1)
    array = np.ma.asarray(given) if _has_mask(given) else np.asarray(given)
    # NumPy alone would read None as NaN, and drop imaginary parts.
    if given is None or array.dtype.kind == "c":
        raise TypeError("it is None" if given is None else "it is complex")
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.nan, array.filled(0).astype(np.float64))
    return array.astype(np.float64, order="C")


def _has_mask(given: object) -> bool:
    """Whether it is a masked array, or a list of rows that are."""
    items = given if isinstance(given, list | tuple) else [given]
    return any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, items)))


def count(name: str, given: int) -> int:
    if not isinstance(given, abstract.Integral) or not 0 <= int(given) < 2**64:
        raise InputError(f"`{name}` must be a whole number, zero or more")
    return int(given)


def span(name: str, given: range) -> tuple[int, int]:
    if not isinstance(given, range) or given.step != 1 or not 0 <= given.start <= given.stop:
        raise InputError(f"`{name}` must be a range such as `range(0, 500)`")
    return given.start, given.stop


def records(names: Sequence[str], rows: NDArray[np.float64]) -> NDArray[np.void]:
    """Rows of numbers as a structured array, without a copy."""
    return rows.reshape(-1).view([(name, np.float64) for name in names])


def toml(settings: Mapping[str, Any]) -> str:
    """Laid out as people write a study, for errors to quote. A TOML library would reorder the keys."""

    def section(path: list[str], table: Mapping[str, Any]) -> list[str]:
        nests = path in ([], ["controllers"], ["scenarios"])
        inner = {key: value for key, value in table.items() if nests and isinstance(value, Mapping)}
        lines = [f"\n[{'.'.join(map(_key, path))}]"] if path and (len(inner) < len(table) or not table) else []
        lines += _entries({key: value for key, value in table.items() if key not in inner})
        return lines + [line for key, value in inner.items() for line in section([*path, key], value)]

    return "\n".join(section([], settings)).lstrip() + "\n"


def _entries(table: Mapping[str, Any]) -> list[str]:
    return [f"{_key(key)} = {_value(key, value)}" for key, value in table.items() if value is not None]


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else _text(str(key))


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _value(key: str, value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str() if "\n" in value:
            return '"""\n' + "\n".join(_text(line)[1:-1] for line in value.split("\n")) + '"""'
        case str() | os.PathLike():
            return _text(os.fsdecode(value))
        case abstract.Integral():
            return str(int(value))
        case abstract.Real():
            return repr(float(value))
        case Mapping():
            return f"{{ {', '.join(_entries(value))} }}"
        case list() | tuple():
            return f"[{', '.join(_value(key, item) for item in value)}]"
        case np.ma.MaskedArray() if np.ma.is_masked(value):
            raise InputError(f"`{key}` has masked elements, but a study needs a value for each")
        case _ if hasattr(value, "tolist") and not isinstance(value.tolist(), type(value)):
            return _value(key, value.tolist())
    raise InputError(f"`{key}` holds a {type(value).__name__}, but a study takes numbers, text, lists and dicts")
