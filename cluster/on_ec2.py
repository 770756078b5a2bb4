"""A cluster of EC2 machines with private addresses only. Needs dask-cloudprovider[aws].

Run it, and dlr, inside the VPC. The keys reach the machines in their user data.
"""

from pathlib import Path

import click
from distributed.security import Security
from serving import keys, serve


def inline(files: Security) -> Security:
    """The keys themselves, since the machines don't have the files."""
    names = [
        f"tls_{role}_{part}"
        for role in ("scheduler", "worker", "client")
        for part in ("cert", "key")
    ]
    texts = {name: Path(getattr(files, name)).read_text() for name in ("tls_ca_file", *names)}
    return Security(require_encryption=True, **texts)


@click.command(help=__doc__)
@click.option("--image", required=True, help="Built from cluster/Dockerfile.")
@click.option("--vpc", required=True)
@click.option("--subnet", required=True, help="A private one, with a route to the image and data.")
@click.option("--security-group", required=True, help="One that admits only its own members.")
@click.option("--profile", required=True, help="The instance profile that may read the data.")
@click.option("--workers", default=4)
@click.option("--instance-type", default="m6i.2xlarge")
def main(
    image: str,
    vpc: str,
    subnet: str,
    security_group: str,
    profile: str,
    workers: int,
    instance_type: str,
) -> None:
    from dask_cloudprovider.aws import EC2Cluster

    cluster = EC2Cluster(
        n_workers=workers,
        docker_image=image,
        instance_type=instance_type,
        vpc=vpc,
        subnet_id=subnet,
        security_groups=[security_group],
        use_private_ip=True,
        iam_instance_profile={"Name": profile},
        security=inline(keys()),
    )
    serve(cluster)


if __name__ == "__main__":
    main()
