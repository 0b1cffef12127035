# Build from the repository's root: docker build -f examples/home-server/Dockerfile -t memlane .
FROM python:3.13-slim AS build
COPY pyproject.toml README.md /src/
COPY protocol /src/protocol
COPY lanes /src/lanes
COPY node /src/node
RUN python -m venv /opt/memlane && /opt/memlane/bin/pip install --no-cache-dir --prefer-binary /src

FROM python:3.13-slim
COPY --from=build /opt/memlane /opt/memlane
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home memlane \
    && install -d -o memlane -g memlane -m 700 /data
ENV PATH=/opt/memlane/bin:$PATH MEMLANE_HOME=/data MEMLANE_WATCH=0
USER memlane
VOLUME /data
EXPOSE 7741
HEALTHCHECK --interval=30s --timeout=15s --start-period=30s CMD ["memlane", "service", "check"]
CMD ["memlane", "serve"]
