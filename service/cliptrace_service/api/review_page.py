"""The review page: static files that contain no data and may load nothing from other origins."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

WEB_DIRECTORY = Path(__file__).parents[1] / "web"

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "worker-src 'self'",
    "media-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # No string can become markup: `innerHTML` and the other injection sinks throw.
    "require-trusted-types-for 'script'",
    "trusted-types media-worker",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    # Revalidated on each load, so that an upgrade never mixes old and new modules.
    "Cache-Control": "no-cache",
    # Lets /web/media-worker.js serve the page at /, under any prefix that a proxy adds.
    "Service-Worker-Allowed": "../",
}


class _PageFiles(StaticFiles):
    """Serves static files with the page's security and cache headers."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        """Return the file at `path`, with `_HEADERS` added."""
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def install_review_page(app: FastAPI) -> None:
    """Serve the page at / and its assets under /web."""
    # Browsers reject a module of any other media type, and the system's table may specify one.
    mimetypes.add_type("text/javascript", ".js")
    files = _PageFiles(directory=WEB_DIRECTORY)
    app.mount("/web", files)

    @app.get("/", include_in_schema=False)
    async def get_review_page(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)
