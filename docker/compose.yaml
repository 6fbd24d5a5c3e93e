# docker compose -f docker/compose.yaml up --build --detach
# docker compose -f docker/compose.yaml exec cliptrace cat /data/admin-key
name: cliptrace

services:
  cliptrace:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: cliptrace
    # Loopback only: without a TLS proxy, keys are sent in plain text.
    ports:
      - "127.0.0.1:8000:8000"
    # Each is passed on only if it is set. docs/operations.md lists the other settings.
    environment:
      - CLIPTRACE_ADMIN_KEY
      - CLIPTRACE_RETENTION_DAYS
      - CLIPTRACE_WEBHOOK_URLS
      - CLIPTRACE_WEBHOOK_SECRET
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    init: true
    restart: unless-stopped
    # Longer than CLIPTRACE_STOP_GRACE_S, so that the server exits before Docker kills it.
    stop_grace_period: 40s

volumes:
  data:
