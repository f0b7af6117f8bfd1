# deploy/new-env writes the secrets that this needs. docs/deployment.md explains the rest.
name: memgov

# Each process gets the least that it needs, so .env is not passed on whole.
x-settings: &settings
  DATABASE_URL: postgresql://memgov_app:${POSTGRES_APP_PASSWORD:?run deploy/new-env}@postgres:5432/memgov
  REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/new-env}@redis:6379/0
  MEMGOV_MASTER_KEY: ${MEMGOV_MASTER_KEY:?run deploy/new-env}
  MEMGOV_SECRET_KEY: ${MEMGOV_SECRET_KEY:?run deploy/new-env}
  MEMGOV_URL: ${MEMGOV_URL:?run deploy/new-env}
  # These are passed on if .env or the shell sets them.
  MEMGOV_ALLOWED_HOSTS:
  MEMGOV_TRUSTED_PROXIES:
  MEMGOV_MCP_ORIGINS:
  MEMGOV_FALLBACK_MASTER_KEYS:
  MEMGOV_FALLBACK_SECRET_KEYS:
  MEMGOV_S3_BUCKET:
  MEMGOV_S3_PREFIX:
  MEMGOV_S3_ENDPOINT:
  MEMGOV_S3_REGION:
  MEMGOV_S3_ACCESS_KEY:
  MEMGOV_S3_SECRET_KEY:
  MEMGOV_HISTORY_DAYS:
  MEMGOV_REQUEST_LOG:
  MEMGOV_METRICS_TOKEN:
  MEMGOV_WEB_WORKERS:
  MEMGOV_WEB_THREADS:
  MEMGOV_INDEX_CACHE_MB:
  MEMGOV_LOCK_TIMEOUT:
  MEMGOV_STATEMENT_TIMEOUT:
  MEMGOV_PREPARED_STATEMENTS:
  MEMGOV_ENCODER_FOLDER:
  MEMGOV_RERANKER_FOLDER:
  MEMGOV_EMBEDDING_MODEL:
  MEMGOV_EMBEDDING_URL:
  MEMGOV_EMBEDDING_KEY:
  MEMGOV_LLM_URL:
  MEMGOV_LLM_MODEL:
  MEMGOV_LLM_KEY:
  MEMGOV_LLM_TIMEOUT:
  MEMGOV_MEDIA_MODELS_FOLDER:
  MEMGOV_SPEECH_MODEL:
  MEMGOV_CLIP_MODEL:
  MEMGOV_VISION_URL:
  MEMGOV_VISION_MODEL:
  MEMGOV_VISION_KEY:
  MEMGOV_OIDC_ISSUER:
  MEMGOV_OIDC_CLIENT_ID:
  MEMGOV_OIDC_CLIENT_SECRET:
  MEMGOV_OIDC_NAME:
  MEMGOV_WEBHOOK_NETWORKS:
  MEMGOV_EMAIL_HOST:
  MEMGOV_EMAIL_PORT:
  MEMGOV_EMAIL_USER:
  MEMGOV_EMAIL_PASSWORD:
  MEMGOV_EMAIL_SECURITY:
  MEMGOV_EMAIL_FROM:

x-owner: &owner
  MEMGOV_OWNER_DATABASE_URL: postgresql://memgov_owner:${POSTGRES_OWNER_PASSWORD:?run deploy/new-env}@postgres:5432/memgov

x-logging: &logging
  driver: local
  options: {max-size: 20m, max-file: "5"}

x-process: &process
  image: memgov
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  environment: *settings
  # `files` is unused when MEMGOV_S3_BUCKET is set.
  volumes: ["files:/var/lib/memgov/files", "models:/var/cache/memgov/models"]
  depends_on:
    migrate: {condition: service_completed_successfully}

x-probe: &probe
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 60s

services:
  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 1gb
    logging: *logging
    environment:
      POSTGRES_DB: memgov
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/new-env}
    command:
      - postgres
      - --max_connections=200
      - --shared_buffers=${POSTGRES_SHARED_BUFFERS:-512MB}
      - --work_mem=16MB
      - --random_page_cost=1.1
      - --jit=off
      # These keep erased content out of the WAL and the log.
      - --wal_recycle=off
      - --log_min_messages=log
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
      - --log_parameter_max_length=0
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the image's first start runs a passing server on its socket.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=postgres]
      interval: 5s
      retries: 60

  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    logging: *logging
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/new-env}
    # It holds nothing that cannot be lost, so it has no volume. The password goes in through
    # standard input, since any user can read a command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        save ""
        END
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

  # Also the place for an operator's commands: docker compose run --rm migrate memgov doctor
  migrate:
    <<: *process
    build: .
    pull_policy: build
    restart: "no"
    command: [memgov, prepare]
    environment:
      <<: [*settings, *owner]
      MEMGOV_SUPERUSER_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?run deploy/new-env}@postgres:5432/memgov
    volumes:
      - files:/var/lib/memgov/files
      - models:/var/cache/memgov/models
      - backups:/var/backups/memgov
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  web:
    <<: *process
    command: [memgov, serve, web]
    ports: ["${MEMGOV_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      <<: *probe
      test: [CMD, python, -m, memgov.operations.probe, web]

  worker:
    <<: *process
    command: [memgov, serve, worker]
    cpu_shares: 256 # when the cores are busy, requests come before sweeps
    environment:
      <<: [*settings, *owner]
    healthcheck:
      <<: *probe
      test: [CMD, python, -m, memgov.operations.probe, worker]

  erasure-worker:
    <<: *process
    command: [memgov, serve, erasure-worker]
    healthcheck:
      <<: *probe
      test: [CMD, python, -m, memgov.operations.probe, erasure-worker]

  media-worker:
    <<: *process
    command: [memgov, serve, media-worker]
    cpu_shares: 64
    healthcheck:
      <<: *probe
      test: [CMD, python, -m, memgov.operations.probe, media-worker]

  beat:
    <<: *process
    command: [memgov, serve, beat]
    healthcheck:
      <<: *probe
      test: [CMD, python, -m, memgov.operations.probe, beat]

volumes:
  database:
  files:
  models:
  backups:
