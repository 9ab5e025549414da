"""The words on the canvas."""

from typing import TYPE_CHECKING

from napari_mcaunet.imaging.classes import GREEN, ORANGE, VERMILION

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station


def length_unit(station: "Station") -> str:
    return "mm" if station.case.scan.geometry.measured else "px"


def banner(station: "Station") -> list[tuple[str, str]]:
    """Lines and their colours: whose scan this is, and how far its labels are to be trusted."""
    case, reading, session = station.case, station.current.reading, station.session
    details, index = case.scan.details, station.view.index
    names = dict.fromkeys(filter(None, (details.patient_name, details.patient_id)))
    who = f"Case {station.current.row.id}" if station.anonymous else "  ".join(names) or case.scan.name
    eye = reading.eye or details.eye
    scan = (who, details.date, details.description, eye and f"{eye} eye")
    if case.approved:
        state = "APPROVED"
    elif case.is_approved(index):
        state = "slice approved"
    else:
        state = (
            "EDITED, not approved"
            if reading.touched
            else "PROPOSED, not approved"
            if case.proposed[index]
            else "not segmented"
        )
    reader = session.author + (", adjudicating" if session.adjudicating else ", blind" if session.blind else "")
    place = f"slice {index + 1} of {len(case)}" * (len(case) > 1) if station.view.axial else station.view.plane
    work = (reading.mark.upper(), state, place, f"reader {reader}")
    lines = [
        (" · ".join(filter(None, scan)), "white"),
        (" · ".join(filter(None, work)), GREEN if case.is_approved(index) else ORANGE),
    ]
    if station.current.overrules_unchanged:
        lines.append((f"Read by {station.current.row.readers}; see 'Revisions and other readers'", "white"))
    return lines + [(text, VERMILION) for text in (station.alarm, station.measuring.warning) if text]


def read_out(station: "Station") -> str:
    """What lies under the cursor, whichever layer is active."""
    case, point = station.case, station.view.pixel(station.viewer.cursor.position)
    if point is None:
        return ""
    parts = [f"{case.scan.pixels[point]} HU"] if case.scan.hounsfield else []
    if case.findings[point]:
        whose = "yours" if case.origins[0][point] else "the model's"
        parts.append(f"{case.classes.finding(int(case.findings[point])).name} ({whose})")
    elif case.anatomy[point]:
        parts.append(case.classes.anatomy.name)
    return " · ".join(parts)
