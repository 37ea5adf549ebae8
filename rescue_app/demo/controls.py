"""The panel that labels the demo and lets people break and fix things.

It changes the simulators, never the app.
"""

from typing import Any

from flask import Blueprint, Flask, abort, redirect, request
from flask.typing import ResponseReturnValue

from rescue_app.demo.company import BY_ID
from rescue_app.demo.scenarios import Fault
from rescue_app.demo.world import AnyFault, World
from rescue_app.web.context import application, find_target, target_url


def add_controls(app: Flask, world: World) -> None:
    routes = Blueprint("demo", __name__)

    def choices(pipeline: str) -> list[AnyFault]:
        return [*BY_ID[pipeline].faults] if pipeline in BY_ID else [*type(world.faults[pipeline])]

    @routes.post("/demo/pipelines/<pipeline_id>")
    def set_fault(pipeline_id: str) -> ResponseReturnValue:
        name = request.form.get("fault", "").upper()
        if pipeline_id not in world.faults:
            abort(404, f"The demo's pipelines are: {', '.join(world.faults)}.")
        named = {each.name: each for each in choices(pipeline_id)}
        if name not in named:
            abort(400, f"fault must be one of: {', '.join(named).lower()}.")
        target = find_target(request.form.get("target", pipeline_id))
        is_a_repair = named[name] is Fault.NONE and world.faults[pipeline_id] is not Fault.NONE
        world.set_fault(pipeline_id, named[name])
        world.refresh()
        if is_a_repair:  # in the plan's order: repair, investigate, rebuild
            application().investigator.investigate(pipeline_id)
            world.rebuild(pipeline_id)
        return redirect(target_url("pages.investigate", target.id), 307)

    @routes.app_context_processor
    def panel() -> dict[str, Any]:
        offered = {pipeline: choices(pipeline) for pipeline in world.faults}
        return {"panels": ["demo_panel.html"], "demo_faults": world.faults, "demo_choices": offered}

    app.register_blueprint(routes)
