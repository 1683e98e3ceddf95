"""The application: every router, in the order in which paths are tried."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from sigchart.api import problems
from sigchart.api.capacity import Capacity
from sigchart.api.guard import Direct, short_cut
from sigchart.api.observation import observed
from sigchart.api.routes import (
    alarms,
    changes,
    console,
    determine_location,
    devices,
    floor_plans,
    geojson,
    health,
    history,
    inference_protocol,
    keys,
    labels,
    locating,
    maps,
    measurements,
    metrics,
    models,
    reports,
    retention,
    sites,
    surveys,
    webhooks,
)
from sigchart.api.streaming import Streams
from sigchart.runtime.service import Service
from sigchart.schemas.measurements import TensorBody
from sigchart.settings import Settings
from sigchart.workflows.monitoring import station_health

ROUTERS = (
    locating.hot,
    reports.router,
    inference_protocol.router,
    locating.router,
    measurements.router,
    devices.router,
    history.router,
    sites.router,
    models.router,
    keys.router,
    labels.router,
    surveys.router,
    maps.router,
    floor_plans.router,
    retention.router,
    alarms.router,
    changes.router,
    webhooks.router,
    geojson.router,
    determine_location.router,
    metrics.router,
    health.router,
    console.router,
)


class App(FastAPI):
    """The API of one process, on a database that `prepare` has made ready."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            title="sigchart",
            summary="Locates radio devices without line of sight, from few labels.",
            version=version("sigchart"),
            lifespan=_lifespan,
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            generate_unique_id_function=lambda route: route.name,
        )
        self.service = Service(settings)
        self.capacity = Capacity(settings)
        self.streams = Streams(self.service)
        problems.install(self)
        for router in ROUTERS:
            self.router.routes.extend(router.routes)
        hot = [x for x in (*locating.hot.routes, *reports.router.routes) if isinstance(x, Direct)]
        self._answer = observed(short_cut(hot, super().__call__), self.service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await self._answer(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        components = document["components"]
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["TensorBody"] = TensorBody.model_json_schema()
        return document


@asynccontextmanager
async def _lifespan(app: App) -> AsyncIterator[None]:
    station_health.watch(app.service)
    yield
    app.capacity.close()
    app.service.database.close()
