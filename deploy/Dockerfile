# From the top of the checkout, with docker or podman:
#   docker build -f deploy/Dockerfile -t ferry --build-arg VERSION=v1.2.3 .

# Any image with Go, a shell and Debian's CA certificates.
ARG BUILDER=golang:1.26
FROM ${BUILDER} AS build
ARG VERSION=
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /image/usr/bin/ferry \
      -ldflags "-s -w -X $(go list -m)/internal/base/release.stamped=${VERSION}" ./cmd/ferry \
 && install -D -m 644 deploy/ferry.yaml /image/etc/ferry/ferry.yaml \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -m 700 -o 65532 -g 65532 /image/var/lib/ferry

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
VOLUME /var/lib/ferry
WORKDIR /var/lib/ferry
ENTRYPOINT ["/usr/bin/ferry"]
CMD ["run", "-c", "/etc/ferry/ferry.yaml"]
