"""Whether the worker is alive, and whether it is ready. Each answer is a list of what is wrong."""

import time
from collections.abc import Sequence

from worker.shards.worker_status import StageStatus, WorkerStatus

# Twice the longest that a blocking call may take.
STUCK_AFTER_S = 120


def stuck(worker_status: WorkerStatus) -> list[str]:
    if worker_status.has_failed:
        return []  # It has no loops, and restarting the process would only disturb the others.
    return [
        f"the {name} loop has not come round for {silent_s:.0f} s"
        for name, stage in worker_status.stages.items()
        if (silent_s := time.monotonic() - stage.alive_at_s) > STUCK_AFTER_S
    ]


def unready(worker_status: WorkerStatus) -> list[str]:
    if worker_status.has_failed:
        return ["the monitor has stopped with an error, which is in the log, and will be restarted"]
    return stuck(worker_status) + [
        f"the {name} stage is {_doing(stage)}"
        for name, stage in worker_status.stages.items()
        if stage.phase != "running"
    ]


def is_process_ready(statuses: Sequence[WorkerStatus]) -> bool:
    """One monitor is ready, and none is still starting.

    One in trouble does not count, or it would take the others' page out of a load balancer.
    """
    waiting = [status for status in statuses if unready(status)]
    return len(waiting) < len(statuses) and all(map(_is_in_trouble, waiting))


def _is_in_trouble(worker_status: WorkerStatus) -> bool:
    return worker_status.has_failed or any(
        stage.recoveries or stage.phase in ("waiting", "stalled")
        for stage in worker_status.stages.values()
    )


def _doing(stage: StageStatus) -> str:
    # Never a failure's own text: it may quote a server or a setting, and belongs in the log.
    if stage.phase == "restoring":
        return f"restoring ({stage.restored_share:.0%})"
    return stage.phase
