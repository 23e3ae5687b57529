# docker build --target order-api -t lapse/order-api .
# docker build --target expiry-consumer -t lapse/expiry-consumer .
#
# Behind mirrors, add --build-arg for GO_IMAGE, BASE_IMAGE and GO_PROXY. Compose takes them from .env.
ARG GO_IMAGE=golang:1.27
ARG BASE_IMAGE=gcr.io/distroless/static-debian12:nonroot

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG TARGETARCH
ARG VERSION=dev
# Not GOPROXY, which Compose would take from the shell: a proxy on the host's loopback is out of a build's reach.
ARG GO_PROXY
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOPROXY=${GO_PROXY:-$GOPROXY} CGO_ENABLED=0 GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X lapse/shared/config.Version=$VERSION" \
    -o /out/ ./order-api ./expiry-consumer

FROM $BASE_IMAGE AS expiry-consumer
COPY --from=build /out/expiry-consumer /usr/local/bin/
USER 65532:65532
ENV LAPSE_ADMIN_LISTEN=:9091
EXPOSE 9091
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["/usr/local/bin/expiry-consumer", "--health"]
ENTRYPOINT ["/usr/local/bin/expiry-consumer"]

FROM $BASE_IMAGE AS order-api
COPY --from=build /out/order-api /usr/local/bin/
USER 65532:65532
ENV LAPSE_LISTEN=:8080 LAPSE_ADMIN_LISTEN=:9090
EXPOSE 8080 9090
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["/usr/local/bin/order-api", "--health"]
ENTRYPOINT ["/usr/local/bin/order-api"]
