"""Says which model was audited: its class, its library's version, and a digest of its state."""

import hashlib
import importlib.metadata
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from effortlab._frames import is_from


def describe(model: Any) -> str:
    """Such as "a LogisticRegression of scikit-learn 1.7.2, with the digest 0f3a…"."""
    owner = getattr(model, "__self__", model)
    is_function = isinstance(owner, types.FunctionType)
    what = f"the function {owner.__name__}" if is_function else f"a {type(owner).__name__}"
    package = str(getattr(owner, "__module__", "")).partition(".")[0]
    if version := getattr(sys.modules.get(package), "__version__", None):
        names = importlib.metadata.packages_distributions().get(package, [package])
        what += f" of {names[0]} {version}"
    digest = hashlib.sha256()
    try:
        for part in _state(model, {}):
            digest.update(b"%d:%s" % (len(part), part))
    except (TypeError, ValueError, RuntimeError):
        return f"{what}, whose state cannot be read for a digest"
    return f"{what}, with the digest {digest.hexdigest()[:16]}"


def _state(item: Any, open_items: dict[int, Any]) -> Iterator[bytes]:
    """What a value holds. Unlike a pickle, it has no padding, path or trace of shared objects."""
    if isinstance(item, bytes | bytearray):
        yield bytes(item)
    elif item is None or isinstance(item, str | int | float | complex):
        yield repr(getattr(item, "item", lambda: item)()).encode()
    elif isinstance(item, type | types.ModuleType) or _is_installed_function(item):
        yield item.__name__.encode()
    elif id(item) not in open_items:
        yield type(item).__name__.encode()
        for part in _parts(item):
            yield from _state(part, open_items | {id(item): item})
        yield b"end"


def _is_installed_function(item: Any) -> bool:
    if isinstance(item, types.FunctionType):
        return "site-packages" in item.__code__.co_filename
    return isinstance(item, types.BuiltinFunctionType)


def _parts(item: Any) -> list[Any]:
    if isinstance(item, list | tuple):
        return list(item)
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, Mapping):
        return sorted(item.items(), key=lambda pair: repr(pair[0]))
    if is_from(item, "numpy") and hasattr(item, "dtype") and hasattr(item, "tobytes"):
        if item.dtype.names:
            return [(name, item[name]) for name in item.dtype.names]
        cells = item.tolist() if item.dtype.hasobject else item.tobytes()
        return [str(item.dtype), item.shape, cells]
    if is_from(item, "xgboost") and hasattr(item, "save_raw"):
        return [item.save_raw("json")]
    if is_from(item, "lightgbm") and hasattr(item, "model_to_string"):
        return [item.model_to_string().partition("\nparameters:")[0]]
    if isinstance(item, types.CodeType):
        return [item.co_code, item.co_consts, item.co_names]
    if isinstance(item, types.FunctionType):
        used = {
            name: own for name, own in item.__globals__.items() if name in _names(item.__code__)
        }
        closure = [cell.cell_contents for cell in item.__closure__ or ()]
        return [item.__code__, item.__defaults__, item.__kwdefaults__, closure, used]
    if isinstance(item, types.MethodType):
        return [item.__name__, item.__self__]
    reduced = item.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(one) for one in code.co_consts if isinstance(one, types.CodeType))
    return set(code.co_names).union(*inner)
