"""The array annotation used throughout. Docstrings give axes, units and dtypes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
