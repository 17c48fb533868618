FROM python:3.11-slim-bookworm

RUN pip install --no-cache-dir uv \
    && useradd --uid 50000 --create-home radevents \
    && install -d -o radevents -m 700 /data
WORKDIR /opt/radevents
COPY pyproject.toml uv.lock README.md NOTICE ./
RUN uv sync --frozen --no-cache --no-dev --extra cluster --extra postgres --no-install-project --compile-bytecode
COPY dags dags
COPY dbt dbt
COPY expectations expectations
COPY tasks tasks
RUN uv sync --frozen --no-cache --no-dev --extra cluster --extra postgres --compile-bytecode

ENV PATH=/opt/radevents/.venv/bin:$PATH RADEVENTS_HOME=/data/home AIRFLOW_HOME=/data/airflow
USER radevents
# Train the starter models now, so that no worker has to.
RUN python -c "import radevents; radevents.extract(['No effusion. Recommend CT.'])"
# And compile the dbt project.
RUN radevents init --home /tmp/home && rm -r /tmp/home
