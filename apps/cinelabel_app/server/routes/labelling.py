"""Labels, and which cine to label next."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel

from cinelabel_app.agreement import agreement
from cinelabel_app.datastore import FINAL
from cinelabel_app.server.routes.common import (
    ADMIN,
    ANNOTATOR,
    USER,
    App,
    Scratch,
    keep_upload,
    logged_in,
    parse_params,
)
from cinelabel_app.server.worklist import STRATEGIES
from cinelabel_app.store.catalogue import UnknownError

router = APIRouter()


class Asker(BaseModel):
    task: str | None = None
    rater: str | None = None
    client_id: str | None = None  # the stock clients' name for the rater


@router.put("/datastore/label")
def save_label(
    app: App,
    user: Annotated[Any, ANNOTATOR],
    image: str,
    label: UploadFile,
    scratch: Scratch,
    params: Annotated[str, Form()] = "{}",
    tag: str = FINAL,
) -> Any:
    who = {"user": logged_in(user), "client_id": parse_params(Asker, params).client_id}
    id = app.store.save_label(image, str(keep_upload(label, scratch)), tag or FINAL, who)
    return {"image": image, "label": id, **app.on_save_label(image, id)}


@router.delete("/datastore/label", dependencies=[ADMIN])
def withdraw_label(app: App, id: str) -> Any:
    app.store.remove_label(id, FINAL)
    return {}


@router.get("/datastore/label", dependencies=[USER])
@router.get("/datastore/label/info", dependencies=[USER])
def get_label(app: App, label: str, tag: str = FINAL) -> Any:
    return app.store.get_label_info(label, tag)


@router.get("/datastore/history", dependencies=[USER])
def history(app: App, image: str) -> Any:
    app.workspace.catalogue.item(image)
    return [record.model_dump(mode="json", exclude_none=True) for record in app.workspace.log.history(image)]


@router.get("/datastore/agreement", dependencies=[USER])
def rater_agreement(app: App, task: str) -> Any:
    return agreement(app.workspace, task)


@router.post("/activelearning/{strategy}")
def next_cine(app: App, user: Annotated[Any, USER], strategy: str, params: dict[str, Any] | None = None) -> Any:
    if strategy not in STRATEGIES:
        raise UnknownError(f"There is no strategy '{strategy[:64]}'. There are {', '.join(STRATEGIES)}.")
    asker = parse_params(Asker, params)
    request = {
        "task": asker.task or next(iter(app.workspace.tasks)),
        "rater": logged_in(user) or asker.rater or asker.client_id,
    }
    return app.init_strategies()[strategy](request)
