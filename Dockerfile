FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements-dev.lock pyproject.toml README.md ./
COPY memgov memgov
COPY templates templates
COPY tenants tenants
# The development lock also pins the extra. As a constraint, it installs nothing by itself.
RUN python -m venv /opt/memgov
RUN /opt/memgov/bin/pip install --no-cache-dir --constraint requirements-dev.lock ".[media,s3]"

FROM python:3.11-slim
ENV PATH=/opt/memgov/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MEMGOV_HOME=/var/lib/memgov \
    MEMGOV_CACHE=/var/cache/memgov \
    MEMGOV_BIND=0.0.0.0:8000
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/memgov memgov \
    && install --directory --owner memgov --group memgov --mode 700 \
        /var/lib/memgov /var/lib/memgov/files /var/cache/memgov /var/backups/memgov
COPY --from=build /opt/memgov /opt/memgov
USER 10001:10001
WORKDIR /var/lib/memgov
# The models, and pg_dump for backups, so that a container starts with no download.
RUN memgov download
EXPOSE 8000
CMD ["memgov", "serve", "web"]
