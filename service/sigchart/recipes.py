"""What to train, and with which settings."""

from typing import Literal

from pydantic import Field

from sigchart.site import Frozen

Method = Literal["auto", "spca", "fssn", "pssn", "resnet", "cir-pca", "cir-siamese", "cir-resnet18"]


class Recipe(Frozen):
    """Training settings. One left unset takes its method's default."""

    method: Method = "auto"
    gains_only: bool = Field(False, description="Use path gains, although the site has CIRs.")
    seed: int = Field(0, ge=0, lt=2**31)
