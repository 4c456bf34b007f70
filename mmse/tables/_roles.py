"""Which columns of a table play which role, and why the others are left out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from .._data.checks import suggest_name
from .._data.identifiers import UNNAMED, is_identifier, may_be_identifier
from .._data.terms.formula import Formula, list_names, parse_formula
from .._data.terms.variables import Variable
from .._support.errors import mention
from ._cells import are_booleans, fold_name, is_number, judge_kind, take_filled
from ._dates import are_times, find_standard_format, have_offsets, measure_fit
from ._options import ReadingOptions, as_names
from ._piece import OpenTable

# What a column is read as, if not as numbers. Durations count as dates.
ColumnKind: TypeAlias = Literal["text", "boolean", "date"]

# With fewer filled cells than this, a column that seems to be text may yet turn out numeric.
_FEW = 10


class Roles(NamedTuple):
    """The columns to read, by name.

    Attributes
    ----------
    targets, features, weights
        What the model is made from. No features at all ask for every numeric column that has no
        other role.
    by, cluster
        These are read as text, and a row without them is incomplete. They may have another role.
    copied
        These are read as typed, whatever they hold. They may have another role too.
    optional
        These are read as weights if the file has them, with NaN for a missing value.
    excluded
        These are left out of the default features, and of a formula's dot.
    formula
        The first file turns it into targets and features, and fills in the last two fields.
    kinds
        How to read the targets and features that are not numbers.
    reserved
        The columns that the formula's dot leaves out, or that it names only to take them away.
    """

    targets: Sequence[str] = ()
    features: Sequence[str] | None = None
    weights: str | None = None
    by: Sequence[str] = ()
    copied: Sequence[str] = ()
    cluster: Sequence[str] = ()
    optional: Sequence[str] = ()
    excluded: Sequence[str] = ()
    formula: str | None = None
    kinds: Mapping[str, ColumnKind] = {}
    reserved: tuple[str, ...] = ()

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
        """All the names that the header should have, those in an unparsed formula included."""
        in_formula = list_names(self.formula) if self.formula and not self.targets else []
        return [*self.fitted, *in_formula, *self.labels, *self.copied, *self.excluded]


def get_fitted_kinds(variables: Sequence[Variable]) -> dict[str, ColumnKind]:
    """Return the columns that a fit's variables took as text, as booleans or as dates."""
    kinds: dict[str, ColumnKind] = {}
    for variable in variables:
        kinds |= dict.fromkeys(variable.texts, "text")
        if variable.kind == "text" and variable.column is not None:
            is_boolean = {"False", "True"}.issuperset(variable.levels)
            kinds[variable.column] = "boolean" if is_boolean else "text"
    for variable in variables:
        kinds |= dict.fromkeys(variable.dates, "date")
    return kinds


class FeatureChoice(NamedTuple):
    """The roles with their features settled, and an account of the other columns."""

    roles: Roles
    left_out: dict[str, str]  # the reason for each
    doubtful: list[int]  # the positions of those that were left out on too few cells


class Header:
    """A table's columns: their names, or their numbers if it has none, and what they hold."""

    def __init__(self, table: OpenTable, options: ReadingOptions) -> None:
        self.has_names = bool(table.names)
        self.names = table.names or [str(j + 1) for j in range(len(table.sample))]
        self.cells = [take_filled(cells, options.missing) for cells in table.sample]
        self.kinds = [
            "text" if name in table.categorical else judge_kind(cells)
            for name, cells in zip(self.names, self.cells, strict=True)
        ]
        self._indexes, self._categorical = table.indexes, table.categorical
        self._date_format = options.date_format
        self._by_name: dict[str, list[int]] = {}
        self._by_folded_name: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            self._by_name.setdefault(name, []).append(j)
            self._by_folded_name.setdefault(fold_name(name), []).append(j)

    def find(self, name: str) -> int:
        """Return the position of a column. Case and spacing count only to tell columns apart."""
        places = self._by_name.get(name) or self._by_folded_name.get(fold_name(name), [])
        if len(places) > 1:
            first, second = places[0] + 1, places[1] + 1
            raise ValueError(f"columns {first} and {second} are both named {name!r}; rename one")
        if not places:
            raise self._make_unknown_error(name)
        return places[0]

    def has(self, name: str) -> bool:
        """Tell whether there is a column of this name, whatever its case and spacing."""
        return self.has_names and fold_name(name) in self._by_folded_name

    def _make_unknown_error(self, name: str) -> ValueError:
        numbered = f"it has no header, so its columns are 1 to {len(self.names)}"
        hint = suggest_name(name, self.names) if self.has_names else numbered
        return ValueError(f"there is no column {name!r}; {hint}")

    def _respell(self, typed: Sequence[str]) -> list[str]:
        """Return the file's own names for some names, or for columns' numbers."""

        def find(name: str) -> int:
            is_position = name.isdecimal() and 1 <= int(name) <= len(self.names)
            return int(name) - 1 if is_position and name not in self._by_name else self.find(name)

        return [self.names[find(name)] for name in typed]

    def resolve(self, roles: Roles) -> Roles:
        """Match the roles that a user typed to the file's columns, and settle their kinds."""
        roles = roles._replace(
            weights=roles.weights and self._respell([roles.weights])[0],
            by=self._respell(roles.by),
            cluster=self._respell(roles.cluster),
            copied=self._respell(roles.copied),
            excluded=self._respell(roles.excluded),
        )
        _refuse_repeats(roles.by)
        if roles.formula is not None:
            return self._resolve_formula(roles, roles.formula)
        features = None if roles.features is None else self._respell(roles.features)
        roles = roles._replace(targets=self._respell(roles.targets), features=features)
        _refuse_repeats([*roles.fitted, *set(roles.excluded)])
        return roles._replace(kinds=self._choose_kinds(features or ()))

    def _resolve_formula(self, roles: Roles, text: str) -> Roles:
        """Turn a formula into the targets and the features that must be read for it."""
        reserved = [*roles.excluded, *roles.labels, *self._indexes, *as_names(roles.weights)]
        reserved += [
            name
            for j, name in enumerate(self.names)
            if UNNAMED.fullmatch(name) or self._is_identifier(j)
        ]
        formula = parse_formula(text, self.names, reserved)
        for name in formula.removed:
            if name not in self._by_name:
                raise self._make_unknown_error(name)
        inputs = dict.fromkeys([*formula.inputs, *formula.effects])
        _refuse_repeats([*(self.names[self.find(name)] for name in inputs), *set(roles.excluded)])
        for encoding in formula.features, formula.targets:
            encoding.refuse_learning("in chunks")
        reserved = [name for name in reserved if (name,) not in formula.features.terms]
        return roles._replace(
            targets=formula.targets.inputs,
            # A dot lists the features in the order in which they are read.
            features=sorted({*formula.features.inputs, *formula.effects}, key=self.find),
            kinds=self._choose_formula_kinds(formula),
            reserved=(*reserved, *formula.removed),
        )

    def _choose_formula_kinds(self, formula: Formula) -> dict[str, ColumnKind]:
        """Decide which of a formula's columns to read as text, as booleans or as dates."""
        numbers = {variable.column for variable in formula.targets.variables}
        categories = list(formula.effects)
        for variable in *formula.features.variables, *formula.targets.variables:
            expression = variable.expression
            if expression and expression.column is None:
                numbers |= expression.numbers
                for name in expression.zoneless:  # the reader will convert its dates to UTC
                    if have_offsets(self.cells[self.find(name)]):
                        raise expression.make_zone_error(name)
            elif expression and expression.is_category:
                categories += variable.inputs
        # Text in a target or in arithmetic is read as numbers, so that the error names its line.
        kinds = self._choose_kinds(formula.inputs)
        kinds = {
            name: kind for name, kind in kinds.items() if kind == "date" or name not in numbers
        }
        for name in categories:
            cells = self.cells[self.find(name)]
            if not all(is_number(cell) and not cell.isalpha() for cell in cells):
                # Dates serve as levels just as they are typed, so their format is not inferred.
                is_date = are_times(cells) if self._date_format else find_standard_format(cells)
                kinds[name] = "date" if is_date else "text"
        for name in formula.inputs:
            if name not in self._categorical and are_booleans(self.cells[self.find(name)]):
                kinds[name] = "boolean"
        return kinds

    def _choose_kinds(self, names: Sequence[str]) -> dict[str, ColumnKind]:
        """Return the kind of each of these columns that holds text or dates."""
        kinds = {name: self._choose_kind(self.find(name)) for name in names}
        return {name: kind for name, kind in kinds.items() if kind}

    def _choose_kind(self, j: int) -> ColumnKind | None:
        cells, is_text = self.cells[j], self.kinds[j] == "text"
        if self.names[j] in self._categorical:
            return "text"
        # Numbers such as 20241231 are dates only if every one of them fits the format.
        needed = 0.5 if is_text else 1
        if cells and self._date_format and measure_fit(cells, self._date_format) >= needed:
            return "date"
        if not is_text:
            return None
        if are_times(cells):
            return "date"
        # One word on many rows of numbers, such as "<LOD", does not make the column text.
        return "text" if judge_kind(list(set(cells))) == "text" else None

    def choose_features(self, roles: Roles) -> FeatureChoice:
        """Add the default features if the roles name none, and account for every other column."""
        taken = set(map(self.find, [*roles.fitted, *roles.labels]))
        features, left_out, doubtful = list(roles.features or ()), {}, []
        for j, name in enumerate(self.names):
            if j in taken:
                continue
            if UNNAMED.fullmatch(name):
                if self.cells[j]:
                    left_out[f"column {j + 1}"] = "unnamed"
            elif reason := self._explain_left_out(j, roles):
                left_out[name] = reason
                if roles.features is None and reason == self.kinds[j] and len(self.cells[j]) < _FEW:
                    doubtful.append(j)
            else:
                features.append(name)
        if roles.features is None and not features:
            raise ValueError(
                "it has no numeric column besides the target, ids and those excluded; "
                "to use text or dates, name them in " + mention("features")
            )
        return FeatureChoice(roles._replace(features=features), left_out, doubtful)

    def _explain_left_out(self, j: int, roles: Roles) -> str | None:
        """Say why a column without a role is not a feature, or return None if it is one."""
        name = self.names[j]
        if name in roles.excluded:
            return "excluded"
        if name in self._indexes:
            return "index"
        if self.kinds[j] != "numeric":
            return self.kinds[j]
        if self._is_identifier(j):
            return "row numbers"
        return None if roles.features is None else "not chosen"

    def _is_identifier(self, j: int) -> bool:
        """Tell whether a column's name and its first numbers both say that it numbers the rows."""
        name = self.names[j]
        if self.kinds[j] != "numeric" or not may_be_identifier(name):
            return False
        digits = [cell.removesuffix(".0") for cell in self.cells[j] if is_number(cell)]
        return all(map(str.isdecimal, digits)) and is_identifier(name, list(map(int, digits)))


def _refuse_repeats(names: Sequence[str]) -> None:
    for name, uses in Counter(names).items():
        if uses > 1:
            raise ValueError(f"column {name!r} is asked for twice; give each column one role")
