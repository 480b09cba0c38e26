# From the repository's root:
#   docker build -f docker/Dockerfile -t ear:cpu .
#   docker build -f docker/Dockerfile -t ear:cuda --build-arg DEVICE=cuda --build-arg CUDA_COMPUTE_CAP=90 .
ARG DEVICE=cpu

FROM rust:1.95-bookworm AS toolchain

FROM toolchain AS build-cpu
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,id=ear-cpu,target=/src/target \
    cargo build --release --locked --bin ear-server --bin ear-trainer \
    && install -D -t /out target/release/ear-server target/release/ear-trainer

FROM nvidia/cuda:13.0.1-devel-ubuntu24.04 AS build-cuda
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=toolchain /usr/local/cargo /usr/local/cargo
COPY --from=toolchain /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
ARG CUDA_COMPUTE_CAP=90
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,id=ear-cuda-$CUDA_COMPUTE_CAP,target=/src/target \
    scripts/build-cuda.sh \
    && install -D -t /out target/release/ear-server target/release/ear-trainer

FROM debian:bookworm-slim AS runtime-cpu
COPY --from=build-cpu /out /usr/local/bin

FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS runtime-cuda
COPY --from=build-cuda /out /usr/local/bin

# hadolint ignore=DL3006
FROM runtime-$DEVICE
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tesseract-ocr tesseract-ocr-chi-sim \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 ear \
    && useradd --uid 10001 --gid 10001 --no-log-init --no-create-home --home-dir /data ear \
    && install -d -o 10001 -g 10001 /data /models
COPY LICENSE /usr/share/doc/ear/LICENSE
COPY adapters/smollm2-360m/README.md /usr/share/doc/ear/model-card.md
ENV EAR_HOST=0.0.0.0 EAR_PORT=8080 EAR_DATA_DIR=/data HF_HOME=/models
USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8080
# A proxy may be set for the model's download.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["sh", "-c", "curl --fail --silent --show-error --noproxy '*' http://127.0.0.1:$EAR_PORT/healthz || exit 1"]
ENTRYPOINT ["ear-server"]
