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
    """An object in a worker. It is named as `module:function`, so that the caller need not import its libraries."""

    def __init__(self, worker: WorkerProcess, maker: str, *arguments: Any) -> None:
        self._worker, self._is_made = worker, False
        self._send(sys.path, maker, arguments)

    def wait(self) -> None:
        """Until this is called, the caller can work while the object is made."""
        if not self._is_made:
            self._receive()
            self._is_made = True

    def call(self, function: str, *arguments: Any) -> Any:
        """`function(the object, *arguments)`."""
        self.wait()
        self._send(function, arguments)
        return self._receive()

    def _send(self, *message: Any) -> None:
        # If the worker has died, `_receive` says how.
        with suppress(ConnectionError):
            self._worker.connection.send(message)

    def _receive(self) -> Any:
        try:
            answer = self._worker.connection.recv()
        except (EOFError, OSError):
            raise TierbenchError(f"The process that holds the model {self._worker.ending()}.") from None
        if isinstance(answer, TierbenchError):
            raise answer
        return answer


@contextmanager
def model_process(maker: str, *arguments: Any) -> Iterator[ModelProcess]:
    with closing(WorkerProcess(__name__)) as worker:
        yield ModelProcess(worker, maker, *arguments)


def serve(descriptor: int) -> None:
    connection = Connection(descriptor)
    try:
        module_path, maker, arguments = connection.recv()
        sys.path += [folder for folder in module_path if folder not in sys.path]
        held = resolve_name(maker)(*arguments)
        connection.send(None)
        while True:
            function, arguments = connection.recv()
            connection.send(resolve_name(function)(held, *arguments))
    except TierbenchError as error:
        connection.send(error)
    except Exception as error:
        connection.send(TierbenchError(f"The model failed with {type(error).__name__}: {first_line(error)}."))
