# Airflow with CeleryExecutor. First write the secrets: python cluster/make_secrets.py
name: radevents

x-airflow: &airflow
  build: .
  image: radevents
  user: "50000:50000"
  init: true
  restart: unless-stopped
  volumes: [data:/data]
  env_file: [{path: connections.env, required: false}]  # the variables that radevents.toml names
  environment: &environment
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__DAGS_FOLDER: /opt/radevents/dags
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run cluster/make_secrets.py}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run cluster/make_secrets.py}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run cluster/make_secrets.py}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?}@postgres/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?}@postgres/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-health: &health {interval: 30s, timeout: 20s, retries: 5, start_period: 60s}

services:
  postgres:
    image: postgres:16
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run cluster/make_secrets.py}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {<<: *health, interval: 5s, test: [CMD, pg_isready, -U, airflow]}

  redis:
    image: redis:7.2
    user: redis
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run cluster/make_secrets.py}
    command: [sh, -c, 'exec redis-server --requirepass "$$REDISCLI_AUTH"']
    healthcheck: {<<: *health, interval: 5s, test: [CMD-SHELL, redis-cli ping | grep -q PONG]}

  setup:
    <<: *airflow
    restart: "no"
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run cluster/make_secrets.py}
    command:
      - sh
      - -c
      - >
        radevents init && airflow db migrate
        && airflow users create --username admin --password "$$ADMIN_PASSWORD" --role Admin
        --firstname Airflow --lastname Admin --email admin@localhost
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/api/v2/version')"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck: {<<: *health, test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]}

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck: {<<: *health, test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]}

  # docker compose up --scale worker=4
  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs, --pid, /tmp/worker.pid]
    healthcheck:
      <<: *health
      test:
        - CMD-SHELL
        - celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$HOSTNAME"

  # The workbench binds to loopback only, so it shares the host's. Its address and token are in its log.
  workbench:
    <<: *airflow
    environment: {}
    env_file: []
    network_mode: host
    command: [radevents, serve, --port, "8700"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8700))"]

volumes:
  data:
  postgres:
