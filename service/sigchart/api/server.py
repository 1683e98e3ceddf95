"""Running the API under uvicorn."""

import gc
import sys
from contextlib import suppress
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from sigchart.api.app import App
from sigchart.api.http11 import Http11
from sigchart.logs import configure_logging
from sigchart.processes import follow_parent
from sigchart.settings import Settings

# A thread that computes keeps the event loop waiting this long at most; the default is 5 ms.
_GIL_TURN_S = 0.0003
# New objects between searches for cycles. The default of 700 is less than one batch of reports.
_GC_OBJECTS = 20_000


def serve(settings: Settings, host: str, port: int, processes: int, http2: bool) -> None:
    """Serve until interrupted."""
    config = uvicorn.Config(
        partial(_start, settings),
        factory=True,
        host=host,
        port=port,
        workers=processes,
        # zttp is the only parser with HTTP/2, and its makers do not yet call it fit for production.
        http="zttp" if http2 else Http11,
        http2=http2,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=60,
    )
    with suppress(KeyboardInterrupt):
        if processes > 1:
            Multiprocess(config, sockets=[config.bind_socket()]).run()
        else:
            uvicorn.Server(config).run()


def _start(settings: Settings) -> App:
    configure_logging()
    follow_parent()
    sys.setswitchinterval(_GIL_TURN_S)
    app = App(settings)
    gc.freeze()  # What has been loaded stays, and need not be searched for cycles again and again.
    gc.set_threshold(_GC_OBJECTS)
    return app
