"""CSV files, as spreadsheets save and open them."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.errors import UserError


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it again as UTF-8 ('CSV UTF-8' in Excel).") from error
    return text


def read_table(path: Path, key: str) -> dict[str, dict[str, str]]:
    """The rows by their `key` column. Column names are in lower case, and lines above the header are passed over."""
    lines = read_text(path).splitlines(keepends=True)
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            header = [
                cell.strip().lower()
                for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if key in header:
                return _rows(path, lines, start, delimiter, header, key)
    raise UserError(f"{path} has no column named '{key}'.")


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str, header: list[str], key: str
) -> dict[str, dict[str, str]]:
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise UserError(f"{path} has two columns named '{twice}'.")
    table: dict[str, dict[str, str]] = {}
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for raw in reader:
        cells, line = [cell.strip() for cell in raw], start + 1 + reader.line_num
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(header[len(cells) :]):
            raise UserError(f"{path}, line {line}, has fewer cells than the header; the file may be cut short.")
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}, line {line}, has more cells than the header; put quotes around text with '{delimiter}'."
            )
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name}
        if table.setdefault(row[key], row) != row:
            raise UserError(f"{path}, line {line}, gives '{row[key]}' again with other values.")
    return table


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
