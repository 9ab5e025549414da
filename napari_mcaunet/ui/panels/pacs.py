"""Search a PACS, fetch series into the worklist, and send approved labels. Only a button contacts the server."""

from collections.abc import Callable
from typing import Annotated, Literal

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QWidget

from napari_mcaunet.imaging.dicom.web import check_address, store_password
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.widgets import button, column, form
from napari_mcaunet.workflow import pacs
from napari_mcaunet.workflow.segmentation import Segmentation


class PacsSection(QWidget):
    def __init__(self, station: Station, snapshot: Callable[[Station], Segmentation]) -> None:
        super().__init__()
        self._station, self._snapshot, self._found = station, snapshot, list[pacs.RemoteSeries]()
        saved = station.session.project.setting("pacs", {})

        def search(
            address: str = saved.get("address", ""),
            user: str = "",
            password: Annotated[str, {"widget_type": "Password"}] = "",
            patient: Annotated[str, {"tooltip": "An ID, or the start of a name"}] = "",
            dates: Annotated[str, {"tooltip": "2026-03-01, or 2026-03-01 to 2026-03-31"}] = "",
            modality: Literal["CT", "OP", "XC"] = "CT",
        ) -> None:
            server = self._server()
            station.tell("Searching…")
            station.tasks.run(lambda: server.search(patient.strip(), dates, modality), self._show)

        self.form = form(station, search, call_button="Search")
        self.list = QListWidget(maximumHeight=140, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        column(
            self.form,
            self.list,
            button(station, "Add to the worklist", self.fetch),
            button(station, "Send the approved case", self.send),
            into=self,
        )

    def _server(self) -> pacs.Server:
        address, user = check_address(self.form.address.value), self.form.user.value.strip()
        if password := self.form.password.value:
            store_password(address, user, password)
            self.form.password.value = ""
        self._station.session.project.set_setting("pacs", {"address": address})
        return pacs.Server(address, user)

    def _show(self, found: list[pacs.RemoteSeries]) -> None:
        self._found = found
        self.list.clear()
        for each in found:
            details = each.details
            facts = (
                details.patient_name,
                details.patient_id,
                details.date,
                details.description,
                f"{each.instances} images" if each.instances else "",
            )
            self.list.addItem(" · ".join(filter(None, facts)))
        self._station.tell(f"{len(found)} series found.")

    def fetch(self) -> None:
        station, server = self._station, self._server()
        if not (chosen := [self._found[each.row()] for each in self.list.selectedIndexes()]):
            raise UserError("Search, and choose series in the list first.")
        progress = station.tasks.progress(lambda share: station.tell(f"Fetching: {share:.0%}"))

        def ended(outcome: object) -> None:
            station.navigator.reload(station.navigator.resume)
            if isinstance(outcome, Exception):
                station.fail(outcome)

        def fetch_all() -> None:
            added = [pacs.fetch(station.session, server, each, progress) for each in chosen]
            problems = [problem for each in added for problem in each.problems]
            station.tasks.post(
                station.tell, " ".join([f"{sum(len(each.cases) for each in added)} cases added.", *problems[:3]])
            )

        station.tasks.run(fetch_all, ended, ended)

    def send(self) -> None:
        station, server, result = self._station, self._server(), self._snapshot(self._station)
        opened = station.current

        def sent(count: int) -> None:
            opened.saver.log("send to PACS")
            station.tell("The labels and measurements were sent." if count else "The server has these labels already.")

        station.tell("Sending…")
        station.tasks.run(lambda: pacs.send(server, result), sent)
