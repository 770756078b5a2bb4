# A scheduler and two workers on one machine, over TLS. No port is published.
#   cluster/make-tls cluster/tls
#   export DLR_USER="$(id -u)" DLR_DATA="$PWD"
#   docker compose -f cluster/compose.yaml up --build --detach
#   docker compose -f cluster/compose.yaml run --rm driver
name: dlr

x-node: &node
  image: dlr
  pull_policy: never # built here; an image of that name elsewhere is someone else's
  init: true
  user: ${DLR_USER:?set DLR_USER to the id of the user who owns the keys}
  environment:
    DASK_CONFIG: /tls/container.yaml
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_ENDPOINT_URL:
  volumes:
    - ./tls:/tls:ro
    - ${DLR_DATA:?set DLR_DATA to the folder to see as /data}:/data

services:
  scheduler:
    <<: *node
    build: {context: .., dockerfile: cluster/Dockerfile}
    command: [dask, scheduler, --host, scheduler, --port, "8786", --dashboard-address, "127.0.0.1:0"]
    restart: unless-stopped

  worker:
    <<: *node
    command:
      [dask, worker, "tls://scheduler:8786", --interface, eth0, --nthreads, "1", --memory-limit, 4GB,
       --local-directory, /cache, --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    deploy: {replicas: 2}
    restart: unless-stopped

  driver:
    <<: *node
    profiles: [driver]
    command:
      [dlr, train, /data/train, --target, "y", -o, /data/model.dlr,
       --scheduler, "tls://scheduler:8786", --checkpoint, /data/checkpoint]
