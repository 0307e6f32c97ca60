"""The catalogue. A family is a package: a module for each op, holding its `OP`, and `forms/`."""

import functools
import importlib
import operator
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from conformance.core.errors import UsageError, known_name
from conformance.core.op import Op


@dataclass(frozen=True)
class Catalogue:
    """The ops of these modules and packages. It holds names, so that any process can load it."""

    homes: tuple[str, ...]

    @property
    def ops(self) -> Mapping[str, Op]:
        return _loaded(self.homes)

    def family(self, op: str) -> str:
        """The package that holds it, if it is ours."""
        return _families().get(op, "yours")

    def named(self, word: str) -> Op:
        """However a user spells it."""
        ops = self.ops
        try:
            return ops[known_name("op", word, ops)]
        except UsageError as error:
            raise UsageError(f"{error} For an op of your own, pass --op FILE.py.") from None


CATALOGUE = Catalogue((__name__,))
AS_A_LOSS = operator.itemgetter("reduction")  # For `Op.reduction`.


def forms_in(family: str, *languages: str, **elsewhere: str) -> dict[str, str]:
    """`elsewhere` names other modules, such as a library that has the function as it is."""
    return {name: f"{__name__}.{family}.forms.{name}" for name in languages} | elsewhere


@functools.cache
def _loaded(homes: tuple[str, ...]) -> dict[str, Op]:
    found = [op for home in homes for op in _ops_of(home)]
    return {op.name: op for op in sorted(found, key=lambda op: op.name)}


@functools.cache
def _families() -> dict[str, str]:
    packages = (each.name for each in pkgutil.iter_modules(__path__) if each.name != "forms")
    return {op.name: name for name in packages for op in _ops_of(f"{__name__}.{name}")}


def _ops_of(name: str) -> Iterator[Op]:
    module = importlib.import_module(name)
    yield from (value for value in vars(module).values() if isinstance(value, Op))
    for inner in pkgutil.iter_modules(getattr(module, "__path__", ())):
        if inner.name != "forms":  # Those import their frameworks.
            yield from _ops_of(f"{name}.{inner.name}")
