"""Reaching a Dask scheduler."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from tierbench.errors import TierbenchError, require
from tierbench.study.settings import ClusterOptions
from tierbench.utils.formatting import first_line

SECONDS_TO_CONNECT = 10


@contextmanager
def connect(cluster: ClusterOptions) -> Iterator[Any]:
    """Yield a client of the cluster's scheduler."""
    require("distributed", "--scheduler")
    import dask

    distributed = import_module("distributed")

    # Dask logs, with a traceback, what it also raises.
    silence = distributed.utils.silence_logging_cmgr(logging.CRITICAL)
    with silence, dask.config.set({"distributed.comm.timeouts.connect": SECONDS_TO_CONNECT}):
        security = _security(cluster, distributed.Security)
        try:
            client = distributed.Client(cluster.scheduler, security=security, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = first_line(error.__cause__ or error)
            raise TierbenchError(f"The scheduler at {cluster.scheduler} cannot be reached: {cause}.") from error
        with client:
            yield client


def _security(cluster: ClusterOptions, security_class: Any) -> Any:
    files = {"tls_ca_file": cluster.tls_ca_file, "tls_client_cert": cluster.tls_cert, "tls_client_key": cluster.tls_key}
    given = {name: str(Path(path).expanduser()) for name, path in files.items() if path}
    is_tls = str(cluster.scheduler).startswith("tls://")
    if missing := [path for path in given.values() if not Path(path).is_file()]:
        raise TierbenchError(f"There is no file {missing[0]}.")
    if given and not is_tls:
        raise TierbenchError("With certificates, the scheduler's address must begin with tls://.")
    # What is not given may be in Dask's own configuration.
    security = security_class(**given)
    if is_tls and not (security.tls_ca_file and security.tls_client_cert):
        raise TierbenchError("A tls:// address needs --tls-ca-file, --tls-cert and --tls-key.")
    return security
