"""One patient connection to GBIF, or to the server that stands in for it."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.cookiejar import DefaultCookiePolicy
from importlib.metadata import version
from typing import TypeVar
from urllib.parse import urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.progress import duration, log

GBIF_URL = "https://api.gbif.org"
FIRST_WAIT = 1.0  # seconds, doubled at each failure in a row
LONGEST_WAIT = 600
TIMEOUT = 60
MAX_REPLY_BYTES = 64 << 20
RESUME = "What was fetched is kept, and starting again goes on from there."
_ADDRESS = re.compile(r"[\w.+'-]+@[\w.-]+|https?://[\w.:/~%?=&#+-]+", re.ASCII)
_NO_CONTACT = Advised(
    "GBIF asks for an address at which it can reach you, and none is sent.",
    terminal_advice="Give --contact, or set RETRIEVAL_CONTACT.",
)
_LONGEST_GAP = 5.0
_WAIT_WORTH_SAYING = 5
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.UNAVAILABLE_FOR_LEGAL_REASONS)

Reply = TypeVar("Reply")
Query = Mapping[str, str | int | Sequence[str]]


class Unanswered(RetrievalError):
    """One request failed. Others may yet work."""


class NotThere(Unanswered):
    """The server works, and has nothing that we can use at this address."""


class Refused(Unanswered):
    """The server turns us away."""


def _user_agent(contact: str | None) -> str:
    """GBIF asks for an address there, at which it can reach whoever runs a script that gives trouble."""
    program = f"quadrat-retrieval/{version('quadrat-retrieval')}"
    if not (contact := (contact or os.environ.get("RETRIEVAL_CONTACT", "")).strip()):
        log.info("%s", _NO_CONTACT)
        return program
    if not _ADDRESS.fullmatch(contact):
        raise RetrievalError(f"The contact {contact!r} is no email or web address, such as you@example.org.")
    return f"{program} ({contact})"


class Connection:
    """Requests go one at a time, as GBIF asks of scripts. `while_waiting` is called each second of a wait."""

    def __init__(self, while_waiting: Callable[[], object], contact: str | None = None) -> None:
        self.url = (os.environ.get("RETRIEVAL_GBIF_URL") or GBIF_URL).strip().rstrip("/")
        try:
            parts = urlsplit(self.url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("it must start with http:// or https://")
        except ValueError as error:
            raise RetrievalError(f"RETRIEVAL_GBIF_URL is {self.url!r}, which is no address: {error}.") from error
        self.has_answered = False
        self._while_waiting = while_waiting
        self._gap = 0.0
        self._session = requests.Session()
        self._session.headers["User-Agent"] = _user_agent(contact)
        # Nothing else says who is asking: no cookies, and no password from a .netrc file.
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self._session.auth = lambda request: request

    def close(self) -> None:
        self._session.close()

    def get(self, path: str, query: Query, read: Callable[[bytes], Reply], attempts: int) -> Reply:
        """What `read` makes of the reply. If it raises ValueError, the reply was garbled and is asked for again."""
        for attempt in range(attempts):
            if attempt:
                self._wait(FIRST_WAIT * 2 ** (attempt - 1))
            try:
                status, content = self._when_allowed(path, query)
                if status == HTTPStatus.OK:
                    reply = read(content)
                    self.has_answered = True
                    return reply
                cause = f"HTTP status {status}"
                if status < HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise Refused(cause) if status in _REFUSALS else NotThere(cause)
            except requests.exceptions.SSLError:
                cause = "its certificate could not be checked"
            except requests.Timeout:
                cause = f"no reply in {duration(TIMEOUT)}"
            except requests.RequestException:
                cause = "the connection failed"
            except ValueError:
                cause = "a reply that could not be read"
        raise Unanswered(cause)

    def _when_allowed(self, path: str, query: Query) -> tuple[int, bytes]:
        """GBIF states no rate. It answers 429 when it is busy, and then expects fewer requests."""
        backoff = FIRST_WAIT
        while True:
            self._wait(self._gap)
            # A redirect is not followed, so that nothing goes to another server.
            with self._session.get(
                self.url + path, params=query, timeout=TIMEOUT, stream=True, allow_redirects=False
            ) as response:
                content, asked = _content(response), _seconds_asked(response)
            if response.status_code != HTTPStatus.TOO_MANY_REQUESTS and not (asked and not response.ok):
                self._gap *= 0.9
                return response.status_code, content
            if (seconds := max(asked, backoff)) > LONGEST_WAIT:
                raise RetrievalError(f"{self.url} is too busy, and asks us to come back later. {RESUME}")
            if seconds >= _WAIT_WORTH_SAYING:
                log.info("GBIF is busy; waiting %s.", duration(seconds))
            self._wait(seconds)
            backoff *= 2
            self._gap = min(max(2 * self._gap, FIRST_WAIT / 10), _LONGEST_GAP)

    def _wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 1))
            self._while_waiting()


def _content(response: requests.Response) -> bytes:
    content = bytearray()
    for part in response.iter_content(1 << 16):
        content += part
        if len(content) > MAX_REPLY_BYTES:
            raise NotThere(f"a reply of more than {MAX_REPLY_BYTES >> 20} MB")
    return bytes(content)


def _seconds_asked(response: requests.Response) -> float:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0
