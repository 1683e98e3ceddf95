"""The console and the API's reference page. They are static files, and need no key."""

import base64
import hashlib
import re
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).parents[2] / "console"


def _import_map_hash() -> str:
    """Browsers take an import map only inline, so the policy admits that one script by its hash."""
    page = (_FOLDER / "index.html").read_text(encoding="utf-8")
    (script,) = re.findall(r'<script type="importmap">(.*?)</script>', page, re.DOTALL)
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self' 'sha256-{_import_map_hash()}'; style-src 'self'; "
        "font-src 'self'; img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Asking each time keeps an upgrade from mixing old modules with new ones.
    "Cache-Control": "no-cache",
}


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def _page(name: str) -> Response:
    return Response((_FOLDER / name).read_bytes(), headers=_HEADERS, media_type="text/html")


router = APIRouter(include_in_schema=False)
router.mount("/console", _Assets(directory=_FOLDER))
router.mount("/swagger-ui", _Assets(directory=str(files("fastapi_offline") / "static")))


@router.get("/")
def console() -> Response:
    return _page("index.html")


@router.get("/docs")
def reference() -> Response:
    return _page("reference.html")
