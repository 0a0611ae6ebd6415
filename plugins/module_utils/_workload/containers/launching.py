"""Making and starting a container. All that can fail is done before the old one is touched."""

from __future__ import annotations

from ..._errors import GpufleetError
from ..._placement.wanted import Wanted
from ..outcome import FAILED, RUNNING
from ..request import Request
from .container import Container
from .engine import EngineError
from .labels import Placed, successor_name
from .placer import Placer
from .session import Session


def preview(session: Session, request: Request | None) -> None:
    """Check mode: fail as a real run would, and say which devices it would take."""
    old = session.container
    if request:
        if session.workload.pull == "never":
            _local_image(session, request)
        placed = _placer(session, request.wanted).preview(old.placed if old else None).placed
        session.task.outcome.devices, session.task.outcome.device_uuids = placed.names, placed.uuids
    elif old:
        _check_same_cards(old, _placer(session, _as_recorded(old)).preview(old.placed).placed)


def create(session: Session, request: Request) -> None:
    engine, old = session.engine, session.container
    before = old.placed if old else None
    placer = _placer(session, request.wanted)
    image_env = None if session.workload.pull == "always" else _local_image(session, request)
    if image_env is None:
        placer.preview(before)  # a request that cannot be met must not wait for a long pull to hear so
        image_env = _pull(session, request)
        placer.survey()
    with placer.reserve(before) as selection:
        unresolved = placer.unresolved(selection.placed.given)
        if unresolved and old and old.standing.status == RUNNING and placer.sees_every_spec:
            raise GpufleetError(f"{old.name} is left running: the request has unresolvable CDI devices. {unresolved}")
        launch = placer.launch(request, selection, image_env)
        created = engine.create(successor_name(session.name) if old else session.name, request, launch)
    session.task.changed = True
    if old:
        session.remove(old)
        session.see(None)
        engine.rename(created, session.name)
    _start(session, created, unresolved)
    session.refresh(created)


def start_again(session: Session, container: Container) -> None:
    """An ended container claims nothing, so its devices are checked anew, and the lock is held until it runs."""
    placer = _placer(session, _as_recorded(container))
    with placer.reserve(container.placed) as selection:
        _check_same_cards(container, selection.placed)
        session.task.changed = True
        _start(session, container.id, placer.unresolved(container.placed.given))
    session.notes.forget(container.id)
    session.refresh(container.id)


def _placer(session: Session, wanted: Wanted) -> Placer:
    return Placer(session.engine, session.task, session.state, session.name, wanted)


def _as_recorded(container: Container) -> Wanted:
    placed = container.placed
    return Wanted(devices=tuple(placed.given), exclusive=placed.exclusive) if placed.given else Wanted(gpus=0)


def _check_same_cards(container: Container, now: Placed) -> None:
    """Where a spec has only index names, these can have moved on to other cards."""
    before = container.placed
    chosen_by_us = "devices" not in container.recorded and container.recorded.get("gpus") != "all"
    if chosen_by_us and before.uuids and now.uuids and set(before.uuids) != set(now.uuids):
        raise GpufleetError(
            f"{container.name} had {', '.join(before.uuids)}, but {', '.join(before.given)} now gives "
            f"{', '.join(now.uuids)}. Remove it with state: absent and create it again."
        )


def _local_image(session: Session, request: Request) -> list[str] | None:
    image_env = session.engine.image_env(request.image)
    if image_env is None and session.workload.pull == "never":
        raise GpufleetError(f"{session.engine.title} has no image {request.image}, and pull is never. Load or pull it.")
    return image_env


def _pull(session: Session, request: Request) -> list[str]:
    try:
        session.engine.pull(request.image, session.workload.credentials)
    except EngineError as error:
        if not session.container:
            session.task.outcome.status, session.task.outcome.state_message = FAILED, error.words
        raise
    return session.engine.image_env(request.image) or []


def _start(session: Session, container_id: str, unresolved: str | None) -> None:
    try:
        session.engine.start(container_id)
    except EngineError as error:
        for details in session.engine.inspect([container_id]):
            if not details["State"].get("Error"):  # older Podman stores none, and the container would seem about to run
                session.notes.write(details, start_error=error.words, stopped=True)
            session.see(details)
        session.task.outcome.status, session.task.outcome.state_message = FAILED, error.words
        raise GpufleetError(" ".join(filter(None, (str(error), unresolved)))) from error
