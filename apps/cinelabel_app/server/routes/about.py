"""What the server is and has."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from cinelabel_app.server.routes.common import USER, App

router = APIRouter()


@router.get("/")
def home() -> PlainTextResponse:
    return PlainTextResponse("cinelabel is running. /info/ lists its tasks, and /datastore/?output=all its cines.\n")


@router.get("/info/", dependencies=[USER])
@router.get("/info", dependencies=[USER])
def info(app: App) -> Any:
    return app.info()
