"""Gemini's contents, as the REST API spells them (`functionCall`) and as the Python SDK does (`function_call`)."""

from typing import Any

from pydantic.alias_generators import to_snake

from pairbench.adapters.logs.dialects.content import call_of, result_of, text_of
from pairbench.adapters.logs.dialects.message import LoggedCall, Result, Role
from pairbench.adapters.logs.dialects.openai_chat import draft as chat_draft
from pairbench.adapters.logs.dialects.openai_chat import role_of
from pairbench.adapters.logs.dialects.pieces import Draft, Piece

_CODE = "code_execution"
_BESIDE = {"thought", "thought_signature", "part_metadata", "video_metadata", "media_resolution"}


def fits(value: dict[str, Any]) -> bool:
    return "parts" in value and not value.get("content") and ("role" in value or len(value) == 1)


def draft(content: dict[str, Any]) -> Draft:
    role = role_of(content.get("role") or "user")
    if role is Role.AGENT:
        # Other formats have `parts` too, and may list their calls beside them.
        return chat_draft(content | {"content": content["parts"]})
    return Draft(role, content["parts"])


def block(given: dict[str, Any]) -> list[Piece] | None:
    if "type" in given:
        return None
    part = {to_snake(key): value for key, value in given.items() if value is not None}
    if "function_call" in part:
        return [call_of(part["function_call"])]
    if isinstance(part.get("function_response"), dict):
        return [result(part["function_response"])]
    if "executable_code" in part:
        return [LoggedCall(_CODE, "", part["executable_code"])]
    if isinstance(ran := part.get("code_execution_result"), dict):
        return [
            Result(
                text_of(ran.get("output")),
                name=_CODE,
                failed=ran.get("outcome", "OUTCOME_OK") != "OUTCOME_OK",
            )
        ]
    keys = part.keys() - _BESIDE
    if keys == {"text"}:
        return [] if part.get("thought") else [text_of(part["text"])]
    return [] if keys <= {"inline_data", "file_data"} else None


def is_error(response: Any) -> bool:
    """A function returns its error, as Gemini, MCP or ADK advise."""
    return isinstance(response, dict) and bool(
        response.get("error") or response.get("isError") or response.get("status") == "error"
    )


def result(answer: dict[str, Any]) -> Result:
    response = answer.get("response")
    failed = is_error(response)
    # A response must be an object, so clients wrap what the tool returned.
    if isinstance(response, dict) and len(response) == 1:
        ((key, value),) = response.items()
        response = value if key in ("result", "output", "content", "error") else response
    return result_of(response, answer.get("id"), answer.get("name"), failed=failed)
