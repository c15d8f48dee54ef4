# The API, a worker and Postgres on one host. It needs two secrets in .env: see docs/deployment.md.
name: clsi

x-clsi: &clsi
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  stop_grace_period: 35s
  env_file:
    - {path: .env, required: false}
  environment:
    CLSI_ADMIN_KEY: ${CLSI_ADMIN_KEY:?put CLSI_ADMIN_KEY=<secret> in .env; openssl rand -hex 32 makes one}
    CLSI_DATABASE_URL: postgresql://clsi@postgres:5432/clsi
    # Kept out of the URL, where it would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD=<secret> in .env; openssl rand -hex 32 makes one}
  volumes: [index:/data]
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    # A process uses at most 10, and a replica has at most 8 processes: room for 4 replicas and 7 workers.
    command: [postgres, -c, max_connections=400]
    environment:
      POSTGRES_USER: clsi
      POSTGRES_PASSWORD: *password
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: while the image initialises a new database, a temporary server answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, clsi]
      interval: 2s
      start_period: 60s

  migrate:
    <<: *clsi
    command: [clsi, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *clsi
    command: [clsi, serve, --host, 0.0.0.0, --no-worker]
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 300s

  worker:
    <<: *clsi
    command: [clsi, worker]

volumes:
  database:
  index:
