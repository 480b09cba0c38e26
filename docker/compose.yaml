# EAR on a CPU, with PostgreSQL and Prometheus. docs/deploying.md has the steps: a password and a key come first.
name: ear

services:
  ear:
    image: ear:cpu
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      EAR_DATABASE_URL: postgres://ear:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres/ear
      # Passed on only if they are set.
      EAR_MODEL:
      EAR_EMBEDDER:
      EAR_PICKER:
      EAR_CHECKER:
      EAR_RETENTION_DAYS:
      HF_TOKEN:
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
      - models:/models
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    # Above the server's --shutdown-grace.
    stop_grace_period: 40s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: ear
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ear]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

volumes:
  data:
  models:
  postgres:
  prometheus:
