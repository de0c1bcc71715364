# From the repository's root:
#   docker build -f deploy/Dockerfile --target hub -t fleetstream .
#   docker build -f deploy/Dockerfile --target agent -t fleetstream-agent .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ \
      -ldflags "-s -w -X $(go list -m)/internal/version.release=$VERSION" ./cmd/... \
 && install -d -o 65532 -g 65532 /skeleton/data

FROM scratch AS agent
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /skeleton/ /
COPY --from=build /out/fleetstream-agent /usr/local/bin/
USER 65532:65532
VOLUME /data
ENV FLEETSTREAM_DATA=/data
ENTRYPOINT ["/usr/local/bin/fleetstream-agent"]

# BusyBox is there to copy credentials and backups out.
FROM busybox:1.37 AS hub
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /skeleton/ /
COPY --from=build /out/fleetstream /usr/local/bin/
USER 65532:65532
VOLUME /data
EXPOSE 4222 8480
ENTRYPOINT ["/usr/local/bin/fleetstream"]
CMD ["serve", "--data=/data", "--listen=0.0.0.0:4222", "--http=0.0.0.0:8480"]
