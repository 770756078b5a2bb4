"""A scheduler on this node, and a SLURM job for each worker. Needs dask-jobqueue.

The nodes must see this Python and the TLS folder at the same paths as here.
"""

import click
from dask_jobqueue import SLURMCluster
from serving import PRIVATE_PAGES, keys, serve


@click.command(help=__doc__)
@click.option("--interface", required=True, help="The cluster's inner network, such as ib0.")
@click.option("--jobs", default=4)
@click.option("--cores", default=8, help="Of each job.")
@click.option("--memory", default="32GB", help="Of each job.")
@click.option("--walltime", default="02:00:00")
@click.option("--queue")
@click.option("--scratch", default="${TMPDIR:-/tmp}", help="A folder on each node's own disk.")
def main(interface: str, jobs: int, scratch: str, **job: object) -> None:
    cluster = SLURMCluster(
        n_workers=jobs,
        processes=1,  # threads share a worker's vocabularies
        interface=interface,
        local_directory=scratch,
        security=keys(),
        scheduler_options=PRIVATE_PAGES,
        worker_extra_args=["--dashboard-address", PRIVATE_PAGES["dashboard_address"]],
        **job,
    )
    serve(cluster)


if __name__ == "__main__":
    main()
