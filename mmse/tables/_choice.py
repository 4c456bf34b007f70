"""Which columns of a table play which role, and why the others are left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._data.checks import suggest_name
from .._data.identifiers import UNNAMED, is_identifier, may_be_identifier
from .._data.terms.formula import Formula, parse_formula
from .._data.terms.variables import Variable
from ._cells import are_booleans, filled, is_number, key, kind
from ._dates import are_dates, fit_format
from ._piece import Table

_FEW = 10  # filled cells, below which a column's kind is in doubt

Names: TypeAlias = str | float | Sequence[str | float]


def as_names(names: Names | None) -> list[str]:
    """Any number of names or numbers, as a list of strings."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, (str, int, float)) else list(map(str, names))


class Roles(NamedTuple):
    """Columns by name. ``features`` of None asks for every numeric column without another role.

    ``by`` and ``cluster`` come as text, and a row without them is incomplete. ``copied`` columns
    come as text whatever they hold. These may have another role as well. The first file turns a
    ``formula`` into targets and features, and settles the ``kinds`` of those that are no numbers.
    """

    targets: Sequence[str] = ()
    features: Sequence[str] | None = None
    weights: str | None = None
    by: Sequence[str] = ()
    copied: Sequence[str] = ()
    cluster: Sequence[str] = ()
    excluded: Sequence[str] = ()
    formula: str | None = None
    kinds: Mapping[str, str] = {}  # "text", "boolean" or "date"
    reserved: tuple[str, ...] = ()  # the columns that a formula's dot leaves out

    @property
    def labels(self) -> list[str]:
        """The columns that sort the rows into groups or clusters."""
        return [*self.by, *self.cluster]

    @property
    def fitted(self) -> list[str]:
        """The columns that the model is made from."""
        return [*(self.features or ()), *self.targets, *([self.weights] if self.weights else ())]

    @property
    def named(self) -> list[str]:
        """All the names, and the words of a formula that is yet to be parsed."""
        words = re.findall(r"`([^`]*)`|([^\W\d][\w.]*)", self.formula or "")
        fitted = self.fitted if self.targets else [*self.fitted, *map("".join, words)]
        return [*fitted, *self.labels, *self.copied, *self.excluded]


def kinds_of(variables: Sequence[Variable]) -> dict[str, str]:
    """Return the columns that a fit's variables took as text, as booleans or as dates."""
    kinds = {name: "text" for variable in variables for name in variable.texts}
    for variable in variables:
        if variable.kind == "text" and variable.column is not None:
            is_boolean = {"False", "True"}.issuperset(variable.levels)
            kinds[variable.column] = "boolean" if is_boolean else "text"
    return kinds | {name: "date" for variable in variables for name in variable.dates}


class Header:
    """A table's columns: their names, or their numbers if it has none, and what they hold."""

    def __init__(self, table: Table, codes: Sequence[str], date_format: str | None) -> None:
        self.date_format = date_format
        self.given, self.index = bool(table.names), table.indexes
        self.names = table.names or [str(j + 1) for j in range(len(table.sample))]
        self.cells = [filled(cells, codes) for cells in table.sample]
        self.categorical = table.categorical
        self.kinds = [
            "text" if name in self.categorical else kind(cells)
            for name, cells in zip(self.names, self.cells, strict=True)
        ]
        self.exact: dict[str, list[int]] = {}
        self.loose: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            self.exact.setdefault(name, []).append(j)
            self.loose.setdefault(key(name), []).append(j)

    def place(self, name: str) -> int:
        """Where the column of this name stands."""
        found = self.exact.get(name) or self.loose.get(key(name), [])
        if len(found) > 1:
            first, second = found[0] + 1, found[1] + 1
            raise ValueError(f"columns {first} and {second} are both named {name!r}; rename one")
        if not found:
            numbered = f"it has no header, so its columns are 1 to {len(self.names)}"
            hint = suggest_name(name, self.names) if self.given else numbered
            raise ValueError(f"there is no column {name!r}; {hint}")
        return found[0]

    def spelled(self, typed: Sequence[str]) -> list[str]:
        """The file's own spelling of some names or columns' numbers."""

        def place(name: str) -> int:
            is_position = name.isdecimal() and 1 <= int(name) <= len(self.names)
            return int(name) - 1 if is_position and name not in self.exact else self.place(name)

        return [self.names[place(name)] for name in typed]

    def resolved(self, roles: Roles) -> Roles:
        """The roles as a user typed them, in the file's spelling."""
        weights = roles.weights and self.spelled([roles.weights])[0]
        lists = "by", "cluster", "copied", "excluded"
        spelled: dict[str, Any] = {role: self.spelled(getattr(roles, role)) for role in lists}
        roles = roles._replace(weights=weights, **spelled)
        _check_once(roles.by)
        if roles.formula is not None:
            return self._from_formula(roles, roles.formula)
        features = None if roles.features is None else self.spelled(roles.features)
        roles = roles._replace(targets=self.spelled(roles.targets), features=features)
        _check_once([*roles.fitted, *set(roles.excluded)])
        return roles._replace(kinds=self._kinds(features or ()))

    def _from_formula(self, roles: Roles, text: str) -> Roles:
        """Turn a formula into the targets and features that must be read for it."""
        set_aside = {*roles.excluded, *roles.labels, *self.index, roles.weights}
        reserved = [
            name
            for j, name in enumerate(self.names)
            if name in set_aside or self._is_id(j) or UNNAMED.fullmatch(name)
        ]
        formula = parse_formula(text, self.names, reserved)
        for name in formula.removed:
            if name not in self.exact:
                raise ValueError(f"there is no column {name!r}; {suggest_name(name, self.names)}")
        inputs = dict.fromkeys([*formula.inputs, *formula.effects])
        _check_once([*(self.names[self.place(name)] for name in inputs), *set(roles.excluded)])
        for encoding in formula.features, formula.targets:
            encoding.refuse_learning("in chunks")
        # A dot lists the features in the file's order.
        features = sorted({*formula.features.inputs, *formula.effects}, key=self.place)
        reserved = [name for name in reserved if (name,) not in formula.features.terms]
        return roles._replace(
            targets=formula.targets.inputs,
            features=features,
            kinds=self._choose_formula_kinds(formula),
            reserved=(*reserved, *formula.removed),
        )

    def _choose_formula_kinds(self, formula: Formula) -> dict[str, str]:
        """Decide which of a formula's columns to read as text, as booleans or as dates."""
        kinds = self._kinds(formula.inputs)
        # Words in a target or in arithmetic are read as numbers, so that an error names the line.
        numbers = {variable.column for variable in formula.targets.variables}
        kinds = {name: kind for name, kind in kinds.items() if name not in numbers}
        categories = list(formula.effects)
        for variable in *formula.features.variables, *formula.targets.variables:
            expression = variable.expression
            if expression and expression.column is None:
                kinds = {
                    n: k for n, k in kinds.items() if k == "date" or n not in expression.numbers
                }
            elif expression and expression.is_category:
                categories += variable.inputs
        for name in categories:
            cells = self.cells[self.place(name)]
            if not all(is_number(cell) and not cell.isalpha() for cell in cells):
                is_date = are_dates(cells, only_iso=not self.date_format)
                kinds[name] = "date" if is_date else "text"
        booleans = [n for n in formula.inputs if are_booleans(self.cells[self.place(n)])]
        return kinds | {n: "boolean" for n in booleans if n not in self.categorical}

    def _kinds(self, names: Sequence[str]) -> dict[str, str]:
        """Those of text or dates."""
        kinds = {name: self._kind(self.place(name)) for name in names}
        return {name: kind for name, kind in kinds.items() if kind in ("text", "date")}

    def _kind(self, j: int) -> str:
        cells, found = self.cells[j], self.kinds[j]
        if self.names[j] in self.categorical:
            return "text"
        # Numbers such as 20241231 are dates only if every one fits the format.
        needed = 0.5 if found == "text" else 1
        if cells and self.date_format and fit_format(cells, self.date_format) >= needed:
            return "date"
        if found != "text":
            return found
        # One word on many rows of numbers, such as "<LOD", makes no text.
        return "date" if are_dates(cells) else kind(list(set(cells)))

    def choose(self, roles: Roles) -> tuple[Roles, dict[str, str], list[int]]:
        """The roles with their features, the columns left out, and those still in doubt."""
        taken = set(map(self.place, [*roles.fitted, *roles.labels]))
        features, left_out, unsure = list(roles.features or ()), {}, []
        for j, name in enumerate(self.names):
            if j in taken:
                continue
            if UNNAMED.fullmatch(name):
                if self.cells[j]:
                    left_out[f"column {j + 1}"] = "unnamed"
            elif reason := self._objection(j, roles):
                left_out[name] = reason
                if roles.features is None and reason == self.kinds[j] and len(self.cells[j]) < _FEW:
                    unsure.append(j)
            else:
                features.append(name)
        roles = roles._replace(features=features)
        if not features and roles.formula is None:
            raise ValueError(
                "it has no numeric column besides the target, ids and those excluded; "
                "to use text or dates, name them in features=..."
            )
        return roles, left_out, unsure

    def _objection(self, j: int, roles: Roles) -> str | None:
        """Why a column without a role is no feature, if it is not."""
        name = self.names[j]
        if name in roles.excluded:
            return "excluded"
        if name in self.index:
            return "index"
        if self.kinds[j] != "numeric":
            return self.kinds[j]
        if self._is_id(j):
            return "row numbers"
        return None if roles.features is None else "not chosen"

    def _is_id(self, j: int) -> bool:
        """Whether a column's name and its first numbers both say that it tells the rows apart."""
        name = self.names[j]
        if self.kinds[j] != "numeric" or not may_be_identifier(name):
            return False
        digits = [cell.removesuffix(".0") for cell in self.cells[j] if is_number(cell)]
        return all(map(str.isdecimal, digits)) and is_identifier(name, list(map(int, digits)))


def _check_once(names: Sequence[str]) -> None:
    for name, uses in Counter(names).items():
        if uses > 1:
            raise ValueError(f"column {name!r} is asked for twice; give each column one role")
