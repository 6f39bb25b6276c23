"""What a stage tells the log of the stored options that it goes on with."""

import functools
import logging

log = logging.getLogger(__name__)


@functools.cache  # Once, not for each shard and each rebalance.
def tell_of_kept_options(kept: tuple[tuple[str, str], ...]) -> None:
    for option, discard in kept:
        log.warning(
            "keeping the group's %s, since these options would discard stored history; "
            "if that is meant, add --discard %s",
            option,
            discard,
        )
