"""The order in which a reader goes through a project's cases."""

from napari_mcaunet.review.store.cases import CaseRow, Status

COLUMNS = ("patient", "status", "burden %", "date", "scan", "reader", "comment")
_UNFINISHED = (Status.NEW, Status.IN_PROGRESS, Status.IN_DISPUTE)


def cells(row: CaseRow, *, anonymous: bool = False) -> tuple[str | float | None, ...]:
    patient = " ".join(dict.fromkeys(filter(None, (row.patient_name, row.patient_id)))) or row.name
    scan = row.description or ("CT" if row.modality == "ct" else "photograph")
    return f"case {row.id}" if anonymous else patient, row.status, row.burden, row.date, scan, row.readers, row.comment


class Worklist:
    def __init__(self) -> None:
        self._rows: dict[int, CaseRow] = {}
        self._order: list[int] = []
        self._text = self._status = ""
        self.shown: list[CaseRow] = []

    def __len__(self) -> int:
        return len(self._rows)

    def set_rows(self, rows: list[CaseRow]) -> None:
        """New cases go to the end, and the others keep their order."""
        self._rows = {row.id: row for row in rows}
        self.arrange(self._order)

    def update(self, row: CaseRow) -> None:
        known, self._rows[row.id] = row.id in self._rows, row
        if known:  # it stays where it is until the filter is next changed, so that 'next' knows its place
            self.shown = [row if each.id == row.id else each for each in self.shown]
        else:
            self.arrange(self._order)

    def set_status(self, case_id: int, status: str) -> bool:
        """Says whether that changed it."""
        row = self._rows.get(case_id)
        if row is None or row.status == status:
            return False
        self.update(row._replace(status=status))
        return True

    def arrange(self, first: list[int]) -> None:
        self._order = [number for number in dict.fromkeys([*first, *self._order, *self._rows]) if number in self._rows]
        self.filter(self._text, self._status)

    def sort(self, column: int, *, descending: bool = False) -> None:
        def key(number: int) -> str | float:
            value = cells(self._rows[number])[column]
            return value.casefold() if isinstance(value, str) else -1 if value is None else value

        self.arrange(sorted(self._order, key=key, reverse=descending))

    def filter(self, text: str = "", status: str = "") -> None:
        self._text, self._status = text.strip().casefold(), status
        rows = (row for row in map(self._rows.__getitem__, self._order) if status in ("", row.status))
        self.shown = [row for row in rows if not self._text or self._text in _searchable(row)]

    def position(self, case_id: int | None) -> int | None:
        return next((at for at, row in enumerate(self.shown) if row.id == case_id), None)

    def neighbour(self, case_id: int | None, step: int) -> int | None:
        at = self.position(case_id)
        at = 0 if at is None else at + step
        return self.shown[at].id if 0 <= at < len(self.shown) else None

    def next_unfinished(self, case_id: int | None) -> int | None:
        at = self.position(case_id) or 0
        rows = (*self.shown[at:], *self.shown[:at])
        return next((row.id for row in rows if row.id != case_id and row.status in _UNFINISHED), None)

    @property
    def finished(self) -> int:
        return sum(row.status not in _UNFINISHED for row in self._rows.values())


def _searchable(row: CaseRow) -> str:
    return " ".join(
        (row.name, row.patient_name, row.patient_id, row.date, row.description, row.readers, row.comment)
    ).casefold()
