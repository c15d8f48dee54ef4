# Adds replicas behind a proxy, an object store for generations, and Dask for rebuilds. No two replicas share a disk.
#   docker compose -f docker-compose.yml -f docker-compose.scale.yml up --detach --wait

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: clsi
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?put S3_SECRET_KEY=<secret> in .env; openssl rand -hex 32 makes one}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-replica: &replica
  deploy: {replicas: 2}
  volumes: !override [/data]
  environment:
    <<: *s3-client
    CLSI_INDEX_URL: s3://clsi/index
    CLSI_DASK_ADDRESS: tcp://scheduler:8786
  depends_on:
    bucket: {condition: service_completed_successfully}
    scheduler: {condition: service_healthy}

x-dask: &dask
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

services:
  api:
    <<: *replica
    ports: !reset []

  worker: *replica

  proxy:
    image: haproxy:lts
    restart: unless-stopped
    command: [haproxy, -f, /etc/clsi/haproxy.cfg]
    volumes: [./deploy/haproxy.cfg:/etc/clsi/haproxy.cfg:ro]
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8000"]
    depends_on:
      api: {condition: service_healthy}

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    # Only the S3 gateway asks for a key, so the rest listens inside the container alone.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-keys
    volumes: [objects:/data]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

  bucket:
    build: .
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('clsi', exist_ok=True)"]
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

  scheduler:
    <<: *dask
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786), 4)"]
      interval: 5s
      start_period: 60s

  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    environment: *s3-client
    depends_on:
      scheduler: {condition: service_healthy}

volumes:
  objects:
