"""Matching the spellings of truth and predictions, so that no spelling counts as an error."""

import hashlib
import itertools
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Mask, used_codes
from genbound.core.errors import InputError, IsQuantity
from genbound.evaluate import roles
from genbound.evaluate.cells import Cells, count
from genbound.evaluate.roles import BASELINE, FIRST_GUESS
from genbound.evaluate.spellings import check_spellings, check_truth
from genbound.tables.batch import GROUP, TRUTH, Coded
from genbound.tables.cells import MISSING_MARKERS, standard_cell
from genbound.tables.labels import FEW_CLASSES, answer_key, answer_keys, label_key, label_warnings
from genbound.tables.limits import FEWEST_ROWS_TO_NAME
from genbound.tables.names import fold
from genbound.tables.texts import Texts, in_arrow, stripped
from genbound.tables.wording import SHOWN, counted, listed, listed_texts, quoted

_POSITIVES = ({"0", "1"}, {"-1", "1"}, {"no", "yes"}, {"n", "y"}, {"negative", "positive"})
_IN_NUMBERS = [roles.BAND, roles.LEVEL, roles.UNANSWERED]


def _merging_key(text: str) -> str:
    return answer_key(text, False)


def _as_it_looks(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _alike(texts: Iterable[str]) -> list[list[str]]:
    """The sets of texts that differ by more than outer spaces, and yet share a key."""
    spellings = defaultdict(set)
    for text in texts:
        spellings[_merging_key(text)].add(text.strip())
    return sorted(sorted(same) for same in spellings.values() if len(same) > 1)


def usual_positive(classes: Sequence[str]) -> int:
    """The position of the class that counts as positive by its name."""
    keys = list(map(_merging_key, classes))
    if len(keys) == 2 and set(keys) in _POSITIVES:
        return keys.index(max(keys))
    raise InputError(f"name the positive class with --positive: {listed_texts(classes)}")


def told_apart(classes: Iterable[str]) -> list[str]:
    """Those of one model's classes that would otherwise be read as one label."""
    return [text for same in _alike(classes) for text in same]


class Labels:
    """One candidate's cells with spellings merged. Truth and answers share their codes.

    Codes follow the sorted keys, so they depend neither on the format nor on the order of rows.
    The code 0 of a label is a missing one.
    """

    def __init__(
        self,
        spelt: Cells,
        plan: Plan,
        apart: Sequence[str] = (),
        classes: Sequence[str] = (),
        first_lines: Mapping[str, int] | None = None,
    ) -> None:
        """`classes` are the model's own, which count as known if they include the truth's."""
        self._plan, self._exact, self._apart = plan, plan.exact_labels, apart
        self._first_lines = first_lines or {}
        self._in_numbers = _IN_NUMBERS + [GROUP] * (plan.sampling.unit != "group")
        self._code_of: dict[str, tuple[Sequence[str], Array]] = {}
        self._apart_keys = set(map(_merging_key, apart))
        self._known = {self.key_of(said) for row in (plan.costs or {}).values() for said in row}
        names = [n for n in spelt.keys if n.startswith((TRUTH, BASELINE, "guess"))]
        self.answers = [name for name in names if name != TRUTH]
        is_named = GROUP in spelt.keys and GROUP not in self._in_numbers and not self._exact
        self._group_names = spelt.keys[GROUP].texts if is_named else ()
        few = (name for name in spelt.keys if name != GROUP or not is_named)
        self._rows = {name: _rows_by_text(spelt.keys[name], spelt.n) for name in few}
        self._classes = set(map(self.key_of, self._rows.get(TRUTH, ())))
        own = set() if plan.counts_as_version_1 else set(map(self.key_of, classes))
        self.n_classes = len(self._classes | own) if self._classes & own else len(self._classes)
        if self._classes and own >= self._classes:
            self._classes = own
        self._known |= self._classes
        self._keys: dict[str, Sequence[str]] = {}
        self._digests: dict[tuple[str, ...], bytes] = {}
        self._spelt_out: dict[str, bytes] = {}
        merged: dict[str, Coded] = {}
        for together in [names, *([name] for name in spelt.keys if name not in names)]:
            merged |= self._merge(spelt, together)
        self.cells = count(merged, spelt.n, spelt.loss)
        for name, rows in self._slices():
            check_spellings(f"column {quoted(name)}", rows, _merging_key, plan)

    def key_of(self, text: str) -> str:
        if self._exact or (key := _merging_key(text)) in self._apart_keys:
            return text.strip()
        is_as_written = self._plan.counts_as_version_1 and text.strip().endswith(",00")
        return label_key(text) if is_as_written else key

    def _merge(self, spelt: Cells, names: list[str]) -> dict[str, Coded]:
        if not names or names[0] in self._in_numbers:
            return {name: self._numbered(name, spelt.keys[name]) for name in names}
        if names == [GROUP] and not self._exact:
            return {GROUP: self._groups(spelt.keys[GROUP])}
        is_loose = not (self._exact or self._plan.counts_as_version_1)
        key = self.key_of if TRUTH in names else _merging_key if is_loose else _as_it_looks
        key_of = {text: key(text) for name in names for text in self._rows[name]}
        if TRUTH in names:
            # NA is a class if the truth has it, and a missing answer if not.
            key_of |= {
                text: ""
                for text, key in key_of.items()
                if key not in self._classes and fold(text) in MISSING_MARKERS
            }
        shown = dict(zip(key_of.values(), map(str.strip, key_of), strict=True))
        if len(shown) < len(key_of):  # the truth's commonest spelling comes last, and stays
            for rows in [self._rows[n] for n in sorted(names, key=TRUTH.__ne__)][::-1]:
                for text in sorted(sorted(rows, reverse=True), key=rows.__getitem__):
                    shown[key_of[text]] = text.strip()
        shown[""] = ""
        keys, merged = sorted(shown), {}
        texts, position = list(map(shown.__getitem__, keys)), dict(zip(keys, itertools.count()))
        for name in names:
            column, self._keys[name] = spelt.keys[name], keys
            own = map(key_of.get, column.texts, itertools.repeat(""))
            codes = np.fromiter(map(position.__getitem__, own), np.intp)
            self._code_of[name] = column.texts, codes
            merged[name] = Coded(codes[column.codes], texts)
        return merged

    def _groups(self, column: Coded) -> Coded:
        """Two spellings of one group must not count as independent."""
        texts = pa.concat_arrays([in_arrow([""]), in_arrow(column.texts)])
        keys = answer_keys(texts)
        codes = pc.rank(keys, tiebreaker="dense").to_numpy().astype(np.intp) - 1
        firsts = np.full(codes.max() + 1, len(codes))
        np.minimum.at(firsts, codes, np.arange(len(codes)))
        self._keys[GROUP] = Texts(keys.take(firsts))
        self._code_of[GROUP] = column.texts, codes[1:]
        return Coded(codes[1:][column.codes], Texts(stripped(texts.take(firsts))))

    def merged(self, name: str, spelt: Coded) -> Array:
        """The codes that rows of the tally have in `cells`."""
        known = dict(zip(*self._code_of[name], strict=True)) if name in self._code_of else None
        codes = [int(text) if known is None else known.get(text, 0) for text in spelt.texts]
        return np.array(codes)[spelt.codes]

    def _numbered(self, name: str, column: Coded) -> Coded:
        numbers = np.array(list(map(int, column.texts)))[column.codes]
        self._keys[name] = [str(number) for number in range(numbers.max() + 1)]
        return Coded(numbers, self._keys[name])

    def _used(self, name: str) -> list[int]:
        return [code for code in used_codes(self.cells.codes(name)).tolist() if code]

    def _shown(self, codes: Sequence[int]) -> str:
        return listed_texts([self.cells.keys[TRUTH].texts[code] for code in codes])

    def _shown_in_a_file(self, codes: Sequence[int], name: str) -> str:
        """A text that only a few rows have may be a stray cell, so its line stands for it."""
        column, shown = self.cells.keys[name], []
        rows = np.bincount(column.codes, self.cells.n, len(column.texts))
        for code in codes[:SHOWN]:
            line = self._first_lines.get(column.texts[code])
            rare = "a rare label" + f" (line {line})" * (line is not None)
            shown.append(quoted(column.texts[code]) if rows[code] >= FEWEST_ROWS_TO_NAME else rare)
        return listed(shown, len(codes))

    def check_truth(self, named: Sequence[str]) -> None:
        if TRUTH in self._rows:
            said = self._rows.get(FIRST_GUESS)
            check_truth(self._rows[TRUTH], self.key_of, self._plan, said, named)

    def unknown(self, said: Array) -> Mask:
        """Which answers are missing, or are no class of the truth, the costs or the model."""
        known = [code for code, key in enumerate(self._keys[TRUTH]) if key and key in self._known]
        return ~np.isin(said, known)

    def _strangers(self, name: str) -> list[int]:
        said = np.array(self._used(name), np.intp)
        return said[self.unknown(said)].tolist()

    def _unsaid(self, name: str) -> list[int]:
        said = self._used(name if name in self.answers else TRUTH)
        return sorted(set(self._used(TRUTH)) - set(said))

    def code_of(self, label: str) -> int | None:
        keys, key = self._keys[TRUTH], self.key_of(label)
        return keys.index(key) if key and key in keys else None

    def positive(self, given: str | None) -> int:
        """The code of the positive class. A default goes by its name, never by its results."""
        classes = self._used(TRUTH)
        if given is None:
            return classes[usual_positive([self.cells.keys[TRUTH].texts[code] for code in classes])]
        code = self.code_of(given)
        # Rows may all be negative, but a model that never says one of their classes is misspelt.
        is_absent = code not in classes and (self._plan.reads_scores or self._unsaid(FIRST_GUESS))
        if code is None or is_absent:
            remedy = f"give --positive one of {self._shown(classes)}"
            raise InputError(f"no row has the class {quoted(given)}; {remedy}")
        return code

    def check(self, model: str | None) -> None:
        """Refuse answers that are not of the truth's kind. Without a `model`, the baseline's."""
        classes, keys = self._used(TRUTH), self._keys[TRUTH]
        fractions = {code for code, key in enumerate(keys) if _is_fraction(key)}
        is_quantity = len(fractions.intersection(classes)) > len(classes) / 2
        if model and len(classes) > FEW_CLASSES and (is_quantity or self._are_estimates(fractions)):
            raise IsQuantity(
                f"the truth holds {len(classes):,} different numbers, which is a quantity and no "
                "class; give --coverage, --tolerance, or --metric absolute-error with --clip"
            )
        for name in (name for name in self.answers if model or name.startswith(BASELINE)):
            who, said = "the baseline" if name.startswith(BASELINE) else model, self._used(name)
            if name == BASELINE and not self.cells.codes(name).all():
                raise InputError("the baseline has missing predictions; have it answer every row")
            strangers = sorted(set(said) - set(classes))
            if scores := sorted(fractions.intersection(strangers)):
                raise InputError(
                    f"{who} gives {self._shown(scores)}, which look like scores and not labels; "
                    "apply your threshold first, or for a quantity give --coverage"
                )
            if len(strangers) == len(said) and name in (FIRST_GUESS, BASELINE):
                raise InputError(
                    f"{who} gives {self._shown(said) or 'nothing'} and the truth has "
                    f"{self._shown(classes)}, with no label in common; spell them alike, or name "
                    "a model's numbered classes with --classes"
                )
            if name == BASELINE and self._strangers(name) and self._unsaid(name):
                raise InputError(
                    f"the baseline gives {self._shown(self._strangers(name))}, which the truth "
                    f"lacks, and never {self._shown(self._unsaid(name))}; spell them alike"
                )

    def _are_estimates(self, fractions: set[int]) -> bool:
        """Whether the truth is whole numbers, and the answers are mostly other numbers."""
        said = self._used(FIRST_GUESS) if FIRST_GUESS in self.answers else []
        others, keys = set(said) - set(classes := self._used(TRUTH)), self._keys[TRUTH]
        are_numbers = all(isinstance(standard_cell(keys[code]), float) for code in classes[:100])
        are_many = len(others) > 0.6 * len(said) > FEW_CLASSES
        return are_numbers and (are_many or bool(others & fractions))

    def _spellings(self) -> list[str]:
        known = {self._keys[TRUTH][code] for code in self._used(TRUTH)}
        spellings = {text for name in (TRUTH, *self.answers) for text in self._rows[name]}
        return sorted(text for text in spellings if self.key_of(text) in known)

    @property
    def has_merged(self) -> bool:
        texts = self._spellings() if TRUTH in self._rows else []
        return len(set(map(str.strip, texts))) > len(set(map(self.key_of, texts)))

    def spelling_warnings(self) -> list[str]:
        texts = self._spellings()
        sizes = _rows_by_text(Coded(self.cells.codes(TRUTH), self._keys[TRUTH]), self.cells.n)
        found = label_warnings(texts, list(map(self.key_of, texts)), sizes)
        if self._apart and not self._exact:
            found.append(f"kept {listed_texts(self._apart)} apart, as a model has each as a class")
        found += self.stranger_warnings(FIRST_GUESS) + self.stranger_warnings(BASELINE)
        if unsaid := self._unsaid(FIRST_GUESS):
            found.append(f"the model never says {self._shown_in_a_file(unsaid, TRUTH)}")
        return found

    def stranger_warnings(self, name: str) -> list[str]:
        if name not in self.answers or not (strangers := self._strangers(name)):
            return []
        who, how = ("baseline", "right") if name == BASELINE else ("model", "wrong")
        rows = int(self.cells.n[np.isin(self.cells.codes(name), strangers)].sum())
        said = self._shown_in_a_file(strangers, name)
        return [
            f"the {who} says {said} on {counted(rows, 'row')}, and no row has "
            f"that class; these count as {how}, so check the spelling"
        ]

    def one_class_warnings(self) -> list[str]:
        if len(classes := self._used(TRUTH)) > 1:
            return []
        only = self._shown(classes)
        return [f"every row has the class {only}, so the bound says nothing about other classes"]

    def _slices(self) -> list[tuple[str, Counter[str]]]:
        """Those whose spellings are merged, each with the rows of each spelling."""
        names = () if self._exact or self._plan.counts_as_version_1 else self._plan.sliced
        return [(n, self._rows.get(roles.slice_role(at), Counter())) for at, n in enumerate(names)]

    def group_warnings(self) -> list[str]:
        found = [(_alike(rows), "slice") for _, rows in self._slices()]
        if self._group_names and len(self._used(GROUP)) < len(self._group_names):
            found.insert(0, (_alike(self._group_names), "group"))
        remedy = "--exact-labels keeps them apart"
        return [
            f"{counted(len(alike), noun)} had several spellings, read as one; {remedy}"
            for alike, noun in found
            if alike
        ]

    def unanswered(self) -> int:
        said = self.cells.keys.get(FIRST_GUESS)
        return 0 if said is None else int(self.cells.n[said.codes == 0].sum())

    def digest(self, *, with_answers: bool) -> bytes:
        """A hash of how often each combination of keys occurs. Certificates store it."""
        of_rows = TRUTH, GROUP, roles.STRATUM, roles.WEIGHT
        rows_only = (name for name in self.cells.keys if name in of_rows or "slice" in name)
        names = tuple(sorted(self.cells.keys if with_answers else rows_only))
        if names in self._digests:
            return self._digests[names]
        digest = hashlib.sha256(str(self.cells.rows).encode())
        if names:
            cells = self.cells.by(*names)
            digest.update(cells.n.astype("<i8").data)
            for name in names:
                used, ranks = cells.keys[name].compact()
                if name not in self._spelt_out:
                    keys = Coded(used, self._keys[name]).strings().tolist()
                    self._spelt_out[name] = json.dumps([name, keys]).encode()
                digest.update(self._spelt_out[name])
                digest.update(ranks.astype("<i8").data)
        return self._digests.setdefault(names, digest.digest())


def _rows_by_text(column: Coded, n: np.ndarray) -> Counter[str]:
    rows = np.bincount(column.codes, n, len(column.texts)).tolist()
    return Counter({text: size for text, size in zip(column.texts, rows, strict=True) if size})


def _is_fraction(key: str) -> bool:
    cell = standard_cell(key.replace(",", "."))
    return isinstance(cell, float) and not cell.is_integer()
