"""One try to hand a message to a receiver, and what its answer means."""

import time
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http import HTTPStatus
from typing import Literal, NamedTuple

from worker.config.notify_settings import Receiver
from worker.http_client import HttpClient, NoAnswer, UntrustedCertificate

TIMEOUT_S = 10.0
LONGEST_RETRY_AFTER_S = 3600.0

# These are about the message itself, so sending it again would only hold up those behind it.
# Any other status may be mended at the receiver's end, as a 404 from a proxy during a deploy is.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class Outcome(NamedTuple):
    result: Literal["delivered", "failed", "refused"]
    # Follows the receiver's name in a sentence. It quotes neither the URL nor the answer.
    reason: str = ""
    is_limited: bool = False
    retry_after_s: float = 0.0


def deliver(receiver: Receiver, body: bytes) -> Outcome:
    """Blocks for up to TIMEOUT_S."""
    try:
        status, retry_after = _client().post(receiver.url, TIMEOUT_S, body)
    except UntrustedCertificate:
        # The details can name the host, which for some services is the whole secret.
        return Outcome("failed", "has a certificate that is not trusted; see SSL_CERT_FILE")
    except NoAnswer as error:
        return Outcome("failed", str(error))
    if 200 <= status < 300:
        return Outcome("delivered")
    reason = f"answers with status {status}" + ", and no redirect is followed" * (status < 400)
    if status in _REFUSALS:
        return Outcome("refused", reason)
    return Outcome("failed", reason, status == HTTPStatus.TOO_MANY_REQUESTS, _wait_s(retry_after))


@cache
def _client() -> HttpClient:
    return HttpClient({"Content-Type": "application/json"}, max_answer_bytes=0)


def _wait_s(retry_after: str) -> float:
    """The header is a number of seconds, or a date."""
    try:
        date = parsedate_tz(retry_after)
        wait_s = mktime_tz(date) - time.time() if date else float(retry_after)
    except (ValueError, OverflowError):
        return 0.0
    return min(wait_s, LONGEST_RETRY_AFTER_S) if wait_s > 0 else 0.0
