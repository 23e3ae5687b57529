# docker build --target order-api -t lapse/order-api .
# docker build --target expiry-consumer -t lapse/expiry-consumer .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X lapse/shared/config.Version=$VERSION" \
    -o /out/ ./order-api ./expiry-consumer

FROM gcr.io/distroless/static-debian12:nonroot AS expiry-consumer
COPY --from=build /out/expiry-consumer /usr/local/bin/
USER 65532:65532
ENV LAPSE_ADMIN_LISTEN=:9091
EXPOSE 9091
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["/usr/local/bin/expiry-consumer", "--health"]
ENTRYPOINT ["/usr/local/bin/expiry-consumer"]

FROM gcr.io/distroless/static-debian12:nonroot AS order-api
COPY --from=build /out/order-api /usr/local/bin/
USER 65532:65532
ENV LAPSE_LISTEN=:8080 LAPSE_ADMIN_LISTEN=:9090
EXPOSE 8080 9090
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["/usr/local/bin/order-api", "--health"]
ENTRYPOINT ["/usr/local/bin/order-api"]
