FROM python:3.11-slim AS build
WORKDIR /src
RUN python -m venv --without-pip /opt/venv
# Dependencies first: this layer outlives changes to the source.
COPY requirements/runtime.txt requirements/
RUN pip --python /opt/venv install --no-cache-dir --require-hashes --requirement requirements/runtime.txt
COPY pyproject.toml README.md ./
COPY extender extender
RUN pip --python /opt/venv install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["kube-extender"]
CMD ["serve"]
