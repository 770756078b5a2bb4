# One image for the scheduler, the workers and the driver, so that all have the same dlr.
#   docker build -f cluster/Dockerfile -t dlr .
FROM python:3.12-slim

COPY pyproject.toml README.md /src/
COPY dlr /src/dlr
# hadolint ignore=DL3013
RUN pip install --no-cache-dir /src && install -d -m 1777 /cache

# /cache takes blocks that don't fit in memory, and compiled code. Any user may write there.
ENV DASK_TEMPORARY_DIRECTORY=/cache NUMBA_CACHE_DIR=/cache/numba
USER 1000
WORKDIR /cache
CMD ["dlr", "--help"]
