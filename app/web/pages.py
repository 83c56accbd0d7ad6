"""The HTML that the server sends. Each page holds its own style and script, and may load nothing else."""

import secrets
from importlib.resources import files

from fastapi.responses import HTMLResponse
from jinja2 import Environment
from markupsafe import Markup

from pairbench.analysis.report.page import asset

_SCRIPTS = (
    *("shell.js", "name.js"),
    *("card.js", "inbox.js", "inbox-keys.js"),
    *("reviewer.js", "review.js", "review-view.js", "review-keys.js"),
)


def main_page(name: str, reviewer: str) -> HTMLResponse:
    style = Markup(asset("base.css") + _own("serve.css"))
    script = Markup(asset("pair.js") + "".join(map(_own, _SCRIPTS)))
    return _page("serve.html.jinja", 200, name=name, reviewer=reviewer, style=style, script=script)


def refusal_page(status: int, reason: str) -> HTMLResponse:
    """It is sent without the token, so it says nothing of the experiment."""
    return _page("refused.html.jinja", status, reason=reason, style=Markup(asset("base.css")))


def _page(template: str, status: int, **values: str) -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    html = Environment(autoescape=True).from_string(_own(template)).render(nonce=nonce, **values)
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "img-src data:; frame-ancestors 'none'"
    )
    return HTMLResponse(html, status, {"Content-Security-Policy": policy})


def _own(name: str) -> str:
    return files("pairbench.app.web").joinpath("assets", name).read_text("utf-8")
