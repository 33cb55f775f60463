# From the repository's root: docker build --file deploy/Dockerfile --tag podtrail .

# This image has all that the build needs: a C toolchain, make and perl.
FROM rust:1.95.0-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package podtrail \
    && install -s target/release/podtrail /usr/local/bin/podtrail

FROM debian:13.2-slim AS base
RUN install -d -o 65532 -g 65532 /var/lib/podtrail
WORKDIR /var/lib/podtrail

# The tools with which docker-compose.yml posts the sample log.
FROM base AS sample
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl zstd \
    && rm -rf /var/lib/apt/lists/*
USER 65532:65532

FROM base AS podtrail
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/bin/podtrail /usr/local/bin/
COPY LICENSE /usr/share/doc/podtrail/
USER 65532:65532
ENTRYPOINT ["podtrail"]
CMD ["--help"]
