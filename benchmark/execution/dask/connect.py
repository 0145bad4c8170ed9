"""Reaching a Dask scheduler."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from tierbench.errors import TierbenchError, require
from tierbench.utils.formatting import first_line

SECONDS_TO_CONNECT = 10


@dataclass(frozen=True)
class Scheduler:
    """An address, and for mutual TLS the authority's certificate and this client's own."""

    address: str
    tls_ca_file: str | Path | None = None
    tls_cert: str | Path | None = None
    tls_key: str | Path | None = None

    @contextmanager
    def connected(self) -> Iterator[Any]:
        require("distributed", "--scheduler")
        import dask

        distributed = import_module("distributed")

        # Dask logs, with a traceback, what it also raises.
        silence = distributed.utils.silence_logging_cmgr(logging.CRITICAL)
        with silence, dask.config.set({"distributed.comm.timeouts.connect": SECONDS_TO_CONNECT}):
            security = self._security(distributed.Security)
            try:
                client = distributed.Client(self.address, security=security, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                cause = first_line(error.__cause__ or error)
                raise TierbenchError(f"The scheduler at {self.address} cannot be reached: {cause}.") from error
            with client:
                yield client

    def _security(self, make: Any) -> Any:
        files = {"tls_ca_file": self.tls_ca_file, "tls_client_cert": self.tls_cert, "tls_client_key": self.tls_key}
        given = {name: str(Path(path).expanduser()) for name, path in files.items() if path}
        if missing := [path for path in given.values() if not Path(path).is_file()]:
            raise TierbenchError(f"There is no file {missing[0]}.")
        if given and not self.address.startswith("tls://"):
            raise TierbenchError("With certificates, the scheduler's address must begin with tls://.")
        # What is not given may be in Dask's own configuration.
        security = make(**given)
        if self.address.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
            raise TierbenchError("A tls:// address needs --tls-ca-file, --tls-cert and --tls-key.")
        return security
