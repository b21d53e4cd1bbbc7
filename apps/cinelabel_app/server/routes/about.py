"""What the server is and has."""

from typing import Any

from fastapi import APIRouter

from cinelabel_app.server.routes.common import USER, App

router = APIRouter()


@router.get("/info/", dependencies=[USER])
@router.get("/info", dependencies=[USER])
def info(app: App) -> Any:
    return app.info()
