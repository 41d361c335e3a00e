"""The one import of LightGBM, whose wheels need the system's OpenMP library and do not bring it.

Import this module inside the function that needs it, so that whatever grows no boosted trees runs without OpenMP.
"""

from relpipe._core.errors import DataError, first_line

try:
    import lightgbm
except OSError as error:  # from ctypes, which loads the compiled part
    raise DataError(
        f"LightGBM cannot be loaded ({first_line(error)}). It needs OpenMP. Install that with `brew install libomp` "
        "on macOS, `apt-get install libgomp1` on Debian or Ubuntu, `dnf install libgomp` on Fedora or Red Hat, "
        "or `apk add libgomp` on Alpine."
    ) from error

__all__ = ["lightgbm"]
