"""The array type of every stage. Docstrings give each array's shape, dtype and unit."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
