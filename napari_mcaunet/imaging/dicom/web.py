"""A DICOMweb server: search it, fetch a whole series, and store objects once."""

import ipaddress
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import keyring
import requests
import retrying
from dicomweb_client.api import DICOMwebClient
from pydicom import Dataset
from pydicom.errors import InvalidDicomError

from napari_mcaunet.imaging.atomic import atomic_folder
from napari_mcaunet.imaging.dicom.frames import read_details
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.scan import Details

PAGE, MOST_SERIES, MOST_INSTANCES = 200, 5000, 20_000
_SERVICE = "napari-mcaunet"
_FIELDS = [
    "PatientID",
    "PatientName",
    "StudyDate",
    "StudyInstanceUID",
    "SeriesDescription",
    "NumberOfSeriesRelatedInstances",
]


@dataclass(frozen=True)
class RemoteSeries:
    study: str
    series: str
    modality: str
    details: Details
    instances: int | None


def store_password(url: str, user: str, password: str) -> None:
    try:
        keyring.set_password(f"{_SERVICE} {url}", user, password)
    except keyring.errors.KeyringError as error:
        raise UserError("This computer has no keyring; put the password in MCAUNET_PACS_PASSWORD instead.") from error


def check_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UserError("A server's address starts with https://, as in https://pacs.example.org/dicom-web.")
    if parts.username or parts.password or parts.query:
        raise UserError("Leave credentials out of the address; they go in the keyring or the environment.")
    return url.strip().rstrip("/")


def _date_range(text: str) -> str:
    dates = re.findall(pattern := r"\d{4}-?\d\d-?\d\d", text)
    if len(dates) > 2 or re.search(r"\d", re.sub(pattern, "", text)) or (text.strip() and not dates):
        raise UserError("Write a date as 2026-03-01, and a range as 2026-03-01 to 2026-03-31.")
    return "-".join(date.replace("-", "") for date in dates)


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class _Session(requests.Session):
    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        request.url = str(request.url).replace("%2A", "*")  # Orthanc does not take an escaped star as a wildcard
        return super().prepare_request(request)


def _session(url: str, user: str) -> requests.Session:
    session, parts = _Session(), urlsplit(url)
    session.max_redirects = 0  # patient data goes to the named server only
    user, token = user or os.environ.get("MCAUNET_PACS_USER", ""), os.environ.get("MCAUNET_PACS_TOKEN")
    if (token or user) and parts.scheme == "http" and not _is_local(parts.hostname or ""):
        raise UserError("Credentials are sent over https only.")
    if token:
        session.headers["Authorization"] = f"Bearer {token}"
    elif user:
        try:
            password = os.environ.get("MCAUNET_PACS_PASSWORD") or keyring.get_password(f"{_SERVICE} {url}", user)
        except keyring.errors.KeyringError:
            password = None
        if password is None:
            raise UserError(f"No password for {user} is in the keyring or in MCAUNET_PACS_PASSWORD.")
        session.auth = (user, password)
    return session


class Server:
    """Making one contacts nothing. Certificates are always verified; REQUESTS_CA_BUNDLE names a hospital's own."""

    def __init__(self, url: str, user: str = "", timeout: float = 30) -> None:
        self.url = check_address(url)
        self._client = DICOMwebClient(self.url, _session(self.url, user), timeout=timeout, permissive_uid=True)
        self._client.set_http_retry_params(max_attempts=3, wait_exponential_multiplier=250)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """The libraries' own messages quote the request, and with it the patient's name."""
        try:
            yield
        except requests.exceptions.SSLError:
            raise UserError(f"The certificate of {self.url} could not be verified.") from None
        except requests.Timeout:
            raise UserError(f"{self.url} did not answer in time.") from None
        except requests.HTTPError as error:
            status = error.response.status_code
            cause = "the credentials" if status in (401, 403) else "the request"
            raise UserError(f"{self.url} refused {cause} (HTTP {status}).") from None
        except requests.TooManyRedirects:
            raise UserError(f"{self.url} points to another address; name that one instead.") from None
        except retrying.RetryError:
            raise UserError(f"{self.url} is busy; try again later.") from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            raise UserError(f"{self.url} could not be reached, or the connection broke.") from None
        except (InvalidDicomError, ValueError, LookupError, EOFError, AttributeError, TypeError):
            raise UserError(f"{self.url} gave an answer that is incomplete, or not DICOMweb.") from None

    def _pages(self, search: Callable[..., list[dict[str, Any]]], uid: str, most: int) -> list[Dataset]:
        """A server may send fewer than a page, so only a reply with nothing new is the end."""
        found: dict[str, Dataset] = {}
        offset = 0
        while True:
            page = [Dataset.from_json(each) for each in search(limit=PAGE, offset=offset)]
            before, offset = len(found), offset + len(page)
            found |= {each[uid].value: each for each in page}
            if len(found) == before:
                return list(found.values())
            if len(found) > most:
                raise UserError(f"{self.url} has over {most:,} matches; narrow the search.")

    def search(self, patient: str = "", dates: str = "", modality: str = "") -> list[RemoteSeries]:
        """`patient` is an ID or the start of a name; `dates` is YYYY-MM-DD, or two of them for a range."""
        common = {key: value for key, value in (("StudyDate", _date_range(dates)), ("Modality", modality)) if value}
        ways = [{"PatientID": patient}, {"PatientName": f"{patient}*"}] if patient else [{}]
        with self._talking():
            found = {
                each.SeriesInstanceUID: each
                for way in ways
                for each in self._pages(
                    lambda way=way, **page: self._client.search_for_series(
                        search_filters=common | way, fields=_FIELDS, **page
                    ),
                    "SeriesInstanceUID",
                    MOST_SERIES,
                )
            }
            return [
                RemoteSeries(
                    each.StudyInstanceUID,
                    uid,
                    each.get("Modality", ""),
                    read_details(each),
                    each.get("NumberOfSeriesRelatedInstances"),
                )
                for uid, each in found.items()
            ]

    def _instances(self, study: str, series: str) -> list[str]:
        listed = self._pages(
            lambda **page: self._client.search_for_instances(study, series, **page), "SOPInstanceUID", MOST_INSTANCES
        )
        return [str(each.SOPInstanceUID) for each in listed]

    def fetch(
        self, series: RemoteSeries, folder: Path, progress: Callable[[float], object] = lambda share: None
    ) -> None:
        """`folder` appears only once every instance has arrived whole."""
        from napari_mcaunet.imaging.dicom.codec import decode

        with atomic_folder(folder) as draft, self._talking():
            wanted = self._instances(series.study, series.series)
            if not wanted or len(wanted) < (series.instances or 0):
                raise UserError(f"{self.url} lists only {len(wanted)} of the series' images.")
            for number, uid in enumerate(wanted):
                dataset = self._client.retrieve_instance(series.study, series.series, uid)
                try:
                    decode(dataset, int(dataset.get("NumberOfFrames") or 1) - 1)
                    whole = dataset.SOPInstanceUID == uid
                except Exception:  # decoders raise errors of every type
                    whole = False
                if not whole:
                    raise UserError(
                        f"Image {number + 1} of {len(wanted)} from {self.url} is incomplete, or holds no pixels."
                    )
                dataset.save_as(draft / f"{number:05}.dcm")
                progress((number + 1) / len(wanted))

    def store(self, datasets: Sequence[Dataset]) -> int:
        """Send those that the server lacks, in order, and return how many. The first refusal ends it."""
        sent = 0
        for done, dataset in enumerate(datasets):
            with self._talking():
                if self._has(dataset):
                    continue
                try:
                    reply = self._client.store_instances([dataset])
                except requests.HTTPError as error:
                    if error.response.status_code != 409:
                        raise
                    reply = None
                if reply is None or reply.get("FailedSOPSequence"):
                    reason = f" (reason {reply.FailedSOPSequence[0].get('FailureReason', 0):04X})" if reply else ""
                    raise UserError(
                        f"{self.url} refused the {dataset.Modality}{reason}; "
                        f"it holds {done} of the {len(datasets)} objects."
                    )
            sent += 1
        return sent

    def _has(self, dataset: Dataset) -> bool:
        try:
            return dataset.SOPInstanceUID in self._instances(dataset.StudyInstanceUID, dataset.SeriesInstanceUID)
        except requests.HTTPError as error:
            if error.response.status_code == 404:  # how some servers say that the series is new
                return False
            raise
