"""litellm, loaded on first use, without its noise and its bookkeeping."""

import importlib
import logging
import warnings
from functools import cache
from typing import Any

from pairbench.adapters.imports import contained_import


@cache
def litellm() -> Any:
    module: Any = contained_import("litellm")
    module.suppress_debug_info = True
    # Its log lines quote requests and errors, keys included.
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", ".*ReadOnly.*qualifier", UserWarning)
    utils: Any = importlib.import_module("litellm.utils")
    price_reply = utils.update_response_metadata

    def unless_ours(*args: Any, **kwargs: Any) -> None:
        if not utils.is_internal_call.get():
            price_reply(*args, **kwargs)

    utils.update_response_metadata = unless_ours
    return module


def completion(arguments: dict[str, Any]) -> Any:
    """Pricing and logging a reply is a third of litellm's CPU time, which is what limits 64 threads.

    We do both ourselves, so our requests are marked as internal. Other callers in the process are not.
    """
    internal = litellm().utils.is_internal_call
    token = internal.set(True)
    try:
        return litellm().completion(**arguments)
    finally:
        internal.reset(token)
