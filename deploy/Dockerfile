# From the repository's root: docker build -f deploy/Dockerfile -t pampero .
#
# The two images have to be of one Debian release, since the executables use its C library.
ARG RUST_IMAGE=rust:1-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates protobuf-compiler libprotobuf-dev
WORKDIR /src
COPY Cargo.toml Cargo.lock LICENSE ./
COPY proto proto
COPY examples examples
COPY crates crates
ARG PROFILE=release
RUN cargo install --locked --path crates/cli --profile "$PROFILE" --root /out --no-track && rm -rf target

FROM ${BASE_IMAGE}
# For Kafka, and for components in Python.
RUN apt-get update && apt-get install -y --no-install-recommends libssl3 python3-venv python-is-python3 \
    && rm -rf /var/lib/apt/lists
RUN groupadd --gid 10001 pampero \
    && useradd --uid 10001 --gid pampero --home-dir /var/lib/pampero --shell /usr/sbin/nologin pampero \
    && install -d -o pampero -g pampero /var/lib/pampero /checkpoints
COPY --from=build /out/bin/ /usr/local/bin/
# For S3 over HTTPS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY deploy/compose/ /usr/local/lib/pampero/
USER 10001:10001
ENTRYPOINT ["pampero"]
CMD ["--help"]
