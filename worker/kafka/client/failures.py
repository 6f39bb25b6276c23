"""Which failures a restore from the last commit can mend, and which stop the worker."""

from kafka import errors

from worker.errors import ThetaError
from worker.shards.ledger import START_AGAIN


class RetriableFailure(Exception):
    """Something that trying again may mend."""


class Rebalance(Exception):
    """The group is changing. Not a failure: the member stays, and restores what it is given."""


class Stopping(Exception):
    """The worker has been asked to stop."""


_WRONG_SETUP = (
    errors.InvalidConfigurationError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidReplicationFactorError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.InvalidTransactionTimeoutError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.RecordListTooLargeError,
    errors.UnsupportedVersionError,
)


def describe(error: BaseException) -> str:
    """The library's errors print their own class name, some with a whole request after it."""
    return (str(error) or type(error).__name__).split("Request ")[0].strip()[:300]


def lasting(error: BaseException) -> ThetaError | None:
    """The error to stop with, where no retry can help."""
    # The producer wraps what has failed its transaction in a plain KafkaError.
    error = next((each for each in error.args if isinstance(each, errors.KafkaError)), error)
    if isinstance(error, errors.AuthorizationError):
        return ThetaError(
            f"Kafka denied access: {describe(error)}; docs/security.md lists the ACLs needed"
        )
    if isinstance(error, errors.LogTruncationError):
        return ThetaError(
            "a broker has lost records that were already read, as after an unclean leader "
            f"election; {START_AGAIN}"
        )
    if isinstance(error, _WRONG_SETUP):
        return ThetaError(f"Kafka refused a setting or a request: {describe(error)}")
    return None
