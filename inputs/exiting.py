"""Whether Python collects garbage as it exits. With the table libraries imported, that takes half a second."""

import atexit
import gc


def skip_last_collection() -> None:
    """For a command, before it loads any of the user's code. pairbench closes its own files itself."""
    atexit.register(gc.freeze)


def keep_last_collection() -> None:
    """The user's code may leave a file open, whose last lines only that collection writes out."""
    atexit.unregister(gc.freeze)
