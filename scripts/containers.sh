#!/bin/sh
# Runs the e2e tests with Ferry and its peers in containers. Arguments go to "go test".
# With "images" as the only one, it builds or pulls the images and stops there.
set -eu
cd "$(dirname "$0")/.."
: "${FERRY_TEST_IMAGES:=official}" "${FERRY_TEST_ENGINE:=$(command -v podman >/dev/null && echo podman || echo docker)}"
export FERRY_TEST_IMAGES FERRY_TEST_ENGINE FERRY_TEST_RUN=$$ CGO_ENABLED=0
engine=$FERRY_TEST_ENGINE peers=${FERRY_PEERS:-$HOME/.cache/ferry-peers}
work=$(mktemp -d)
trap '$engine ps -aq --filter label=ferry-test-run=$FERRY_TEST_RUN | xargs -r $engine rm -f >/dev/null; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# One image has every peer, at the paths that "make peers" gives them. It takes no registry.
debian_peers() {
	$engine image exists ferry-test-debian || {
		sources=/etc/apt/sources.list.d/debian.sources
		[ -f $sources ] || sources=/etc/apt/sources.list
		mmdebstrap --quiet --variant=essential --dpkgopt=force-unsafe-io --dpkgopt="path-exclude=/usr/share/doc/*" \
			--include=ca-certificates,rabbitmq-server,activemq,libxstream-java,postgresql \
			bookworm "$work/debian.tar" $sources
		$engine import --quiet "$work/debian.tar" ferry-test-debian
	}
	mkdir "$work/peers"
	cp -al "$peers/rabbitmq-4.2" "$work/peers" 2>/dev/null || cp -a "$peers/rabbitmq-4.2" "$work/peers"
	cp "$(go tool -n nats-server)" "$work/peers"
	$engine build --quiet --layers --tag ferry-test-peers --file - "$work/peers" <<-EOF
		FROM ferry-test-debian
		COPY rabbitmq-4.2 $peers/rabbitmq-4.2
		COPY nats-server /usr/bin/
		ENV PATH=/usr/local/go/bin:/usr/bin:/bin GOPROXY=off
	EOF
}

case $FERRY_TEST_IMAGES in
debian)
	debian_peers
	# That image builds Ferry's, with this machine's Go and its caches.
	go mod download
	$engine build --quiet --network host --tag ferry-test --file deploy/Dockerfile --build-arg BUILDER=ferry-test-peers \
		--volume "$(go env GOROOT):/usr/local/go:ro" --volume "$(go env GOMODCACHE):/root/go/pkg/mod:ro" \
		--volume "$(go env GOCACHE):/root/.cache/go-build" .
	;;
official)
	for image in rabbitmq:3.10 rabbitmq:4.2 nats:2.15-alpine apache/activemq-classic:5.17.6 postgres:15; do
		$engine pull --quiet $image
	done
	$engine build --quiet --tag ferry-test --file deploy/Dockerfile .
	;;
*)
	echo "FERRY_TEST_IMAGES is \"$FERRY_TEST_IMAGES\"; use official or debian" >&2
	exit 2
	;;
esac

[ "$*" = images ] || go test -count=1 -timeout=1h ./e2e "$@"
