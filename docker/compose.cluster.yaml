# export POSTGRES_PASSWORD=$(openssl rand -hex 16)    # Save it: the database volume retains it.
# docker compose -f docker/compose.cluster.yaml up --build --detach
# docker compose -f docker/compose.cluster.yaml exec api cat /data/admin-key
#
# Dask runs any code that it is sent. So it publishes no port, and uses an internal network that
# only the API also joins. docs/scaling.md has the TLS settings for several hosts.
name: cliptrace-cluster

x-cliptrace: &cliptrace
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: "[cluster]"
  volumes:
    - data:/data
    - "${MEDIA:-media}:/media:ro"
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  init: true
  restart: unless-stopped

services:
  scheduler:
    <<: *cliptrace
    entrypoint: [dask, scheduler]
    command: [--host, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    environment:
      DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL: 30s
    volumes: []
    networks: [dask]
    healthcheck:
      test: [CMD, python, -P, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
      interval: 5s

  worker:
    <<: *cliptrace
    entrypoint: [dask, worker, "tcp://scheduler:8786"]
    command: [--nthreads, "${WORKER_THREADS:-2}", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    deploy:
      replicas: 2
    networks: [dask]
    depends_on:
      scheduler:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -P, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
      interval: 5s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: cliptrace
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}"
    volumes:
      - catalog:/var/lib/postgresql/data
    networks: [catalog]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cliptrace]
      interval: 5s

  api:
    <<: *cliptrace
    # Loopback only: without a TLS proxy, keys are sent in plain text.
    ports:
      - "127.0.0.1:8000:8000"
    # Those without a value are passed on only if they are set.
    environment:
      CLIPTRACE_CLUSTER: tcp://scheduler:8786
      CLIPTRACE_DATABASE_URL: postgresql://cliptrace@postgres/cliptrace
      PGPASSWORD: "${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}"
      CLIPTRACE_ADMIN_KEY:
      CLIPTRACE_RETENTION_DAYS:
      CLIPTRACE_SHARE_SIZE:
      CLIPTRACE_WEBHOOK_URLS:
      CLIPTRACE_WEBHOOK_SECRET:
    networks: [default, dask, catalog]
    depends_on:
      postgres:
        condition: service_healthy
      worker:
        condition: service_healthy
    # Longer than CLIPTRACE_STOP_GRACE_S, so that the server exits before Docker kills it.
    stop_grace_period: 40s

# Workers cannot reach the database.
networks:
  dask:
    internal: true
  catalog:
    internal: true

volumes:
  data:
  catalog:
  media:
