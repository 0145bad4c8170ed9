"""The process that holds a refitted model.

It is a worker like a study's, so the fit has the same environment, libraries cannot write to the terminal, and the
caller's process gets neither their settings nor their seeds.
"""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from tierbench.errors import TierbenchError
from tierbench.execution.process import WorkerProcess
from tierbench.utils.formatting import first_line


class ModelProcess:
    """An object in a worker. Functions are named as `module:function`, so the caller imports none of their libraries.

    `factory` makes the object in the background, until the first `call` waits for it.
    """

    def __init__(self, worker: WorkerProcess, factory: str, *arguments: Any) -> None:
        self._worker, self._is_ready = worker, False
        self._send(sys.path, factory, arguments)

    def call(self, function: str, *arguments: Any) -> Any:
        """Return `function(the object, *arguments)`, computed in the worker."""
        if not self._is_ready:
            self._receive()
            self._is_ready = True
        self._send(function, arguments)
        return self._receive()

    def _send(self, *message: Any) -> None:
        # If the worker has died, `_receive` says how.
        with suppress(ConnectionError):
            self._worker.connection.send(message)

    def _receive(self) -> Any:
        try:
            answer = self._worker.connection.recv()
        except EOFError, OSError:
            raise TierbenchError(f"The process that holds the model {self._worker.describe_exit()}.") from None
        if isinstance(answer, TierbenchError):
            raise answer
        return answer


@contextmanager
def model_process(factory: str, *arguments: Any) -> Iterator[ModelProcess]:
    with closing(WorkerProcess(__name__)) as worker:
        yield ModelProcess(worker, factory, *arguments)


def serve(descriptor: int) -> None:
    connection = Connection(descriptor)
    try:
        module_path, factory, arguments = connection.recv()
        sys.path += [folder for folder in module_path if folder not in sys.path]
        model = resolve_name(factory)(*arguments)
        connection.send(None)
        while True:
            function, arguments = connection.recv()
            connection.send(resolve_name(function)(model, *arguments))
    except TierbenchError as error:
        connection.send(error)
    except Exception as error:
        connection.send(TierbenchError(f"The model failed with {type(error).__name__}: {first_line(error)}."))
