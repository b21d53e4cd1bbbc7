"""The stock Slicer plugin can send a token only after a login. Here the server's token is the password."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request

from cinelabel_app.server.guard import Access

router = APIRouter(prefix="/auth")


@router.get("/")
def enabled() -> Any:
    return {"enabled": True}


@router.post("/token")
def log_in(request: Request, password: Annotated[str, Form()]) -> Any:
    access: Access = request.app.state.access
    if not access.admits(password):
        raise HTTPException(401, "The password must be the server's token.")
    return {"access_token": password, "token_type": "Bearer"}


@router.get("/token/valid")
def valid() -> Any:
    """The guard has checked it by now."""
    return {}
