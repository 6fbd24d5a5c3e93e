# From the repository's root: docker build -f docker/Dockerfile -t cliptrace .
FROM python:3.12-slim AS build
# Such as "[cluster]" or "[postgres,speech]".
ARG EXTRAS=""
WORKDIR /src
COPY . .
RUN python -m venv /opt/cliptrace \
    && /opt/cliptrace/bin/pip install --no-cache-dir ".$EXTRAS" \
    && /opt/cliptrace/bin/pip uninstall --yes pip

FROM python:3.12-slim
# A new volume inherits the mode of /data, and `--user` may name any uid.
RUN useradd --uid 10001 --user-group --no-create-home cliptrace \
    && install --directory --owner cliptrace --group cliptrace --mode 1777 /data \
    && install --directory --owner cliptrace --group cliptrace --mode 755 /var/cache/cliptrace
# Owned by root: the server cannot change its own code.
COPY --from=build /opt/cliptrace /opt/cliptrace
ENV PATH=/opt/cliptrace/bin:$PATH \
    CLIPTRACE_DATA=/data \
    HF_HOME=/data/huggingface \
    NUMBA_CACHE_DIR=/var/cache/cliptrace
USER 10001:10001

# Compile the kernels now, not at each container's start. On another kind of CPU they compile again.
# Under `--user` or `--read-only` this cache is not writable, and workers copy it to /data/kernels.
RUN python -c "import cliptrace; c = cliptrace.Collection('/tmp/warm'); c.warm_up(); c.close()" \
    && rm -r /tmp/warm

VOLUME /data
# Python and SQLite put temporary files in the working directory when /tmp is read-only.
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s \
    CMD ["python", "-P", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["cliptrace"]
CMD ["serve", "--host", "0.0.0.0"]
