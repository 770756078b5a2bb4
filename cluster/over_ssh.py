"""A cluster on machines that you can SSH to. Needs asyncssh.

Each machine needs the same dlr, and the TLS folder at the same path as here.
"""

import sys

import click
from distributed import SSHCluster
from serving import PRIVATE_PAGES, keys, serve


@click.command(help=__doc__)
@click.argument("scheduler")
@click.argument("workers", nargs=-1, required=True)
@click.option("--interface", required=True, help="The workers' private network, such as eth1.")
@click.option("--python", default=sys.executable, help="The Python with dlr on those machines.")
@click.option("--port", default=8786)
def main(scheduler: str, workers: tuple[str, ...], interface: str, python: str, port: int) -> None:
    cluster = SSHCluster(
        [scheduler, *workers],
        remote_python=python,
        security=keys(),
        scheduler_options={"host": scheduler, "port": port, "protocol": "tls"} | PRIVATE_PAGES,
        worker_options={"interface": interface} | PRIVATE_PAGES,  # else they listen on all
    )
    serve(cluster)


if __name__ == "__main__":
    main()
