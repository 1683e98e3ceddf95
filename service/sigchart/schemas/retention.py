"""How long a site keeps data, and what erasing a device removed."""

from pydantic import Field

from sigchart.schemas.common import Reply
from sigchart.site import Frozen


class Retention(Frozen):
    """Days from when the service received something until it is deleted. Null: keep it."""

    unlabelled_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="For measurements that have never had a label.",
        examples=[30],
    )
    fixes_days: float | None = Field(None, gt=0, le=36_500, examples=[7])


class Erased(Reply):
    """How many of each were deleted. All are 0 for a device that is unknown."""

    measurements: int
    labels: int = Field(description="Not counting retracted ones, which are deleted too.")
    fixes: int
    pending_reports: int
    queued_events: int
