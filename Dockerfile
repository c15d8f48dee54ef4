# Any Debian image with Python 3.11 or later, and its venv module, will do.
ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
RUN python3 -m venv /opt/venv
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY app app
RUN /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt ".[s3,dask,embed]"
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/venv/bin/python -c "from clsi_server.service import warm_up; warm_up()"

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home clsi && install -d -o clsi -g clsi /data
COPY --from=build /opt/venv /opt/venv
# Writable, because numba compiles again on another model of CPU than the one that built the image.
COPY --from=build --chown=10001:10001 /opt/kernels /opt/kernels
ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/opt/kernels CLSI_DATA_DIR=/data HF_HOME=/data/models
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["clsi", "serve", "--host", "0.0.0.0"]
