#!/bin/sh
# Installs the brokers, the database, the browser and the tools that the tests start, on Debian or a system like it.
set -eu
peers=${FERRY_PEERS:-$HOME/.cache/ferry-peers}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# from_maven NAME VERSION [POM] fetches what POM or else NAME.pom.xml lists, unless it has done so for the same list.
from_maven() {
	pom=$(dirname "$0")/${3:-$1.pom.xml}
	! cmp -s "$pom" "$peers/$1-$2/pom.xml" || return 0
	mkdir -p "$peers"
	jars=$(mktemp -d "$peers/download.XXXXXX")
	mvn -q -B -f "$pom" -D"$1=$2" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$jars"
	chmod 755 "$jars"
	cp "$pom" "$jars/pom.xml"
	rm -rf "${peers:?}/$1-$2"
	mv "$jars" "$peers/$1-$2"
}

if [ ! -x /usr/lib/rabbitmq/bin/rabbitmq-server ]; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends rabbitmq-server
fi

if [ ! -d /usr/share/activemq/lib ] || [ ! -f /usr/share/java/xstream.jar ] || ! command -v javac >/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends activemq libxstream-java default-jdk-headless
fi

if ! command -v mvn >/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends maven
fi
from_maven activemq 6.3.3
from_maven artemis 2.57.0
from_maven kafka 4.3.2
from_maven kafka 3.9.1
from_maven qpid 2.10.0
from_maven qpid 1.16.0
from_maven jms-example 1 ../examples/jms/pom.xml

if ! /usr/bin/python3 -c 'import proton, stomp' 2>/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-qpid-proton python3-stomp
fi

if [ ! -d "$peers/rhea-3.0.5/node_modules/rhea" ]; then
	if ! command -v npm >/dev/null; then
		as_root apt-get update -qq
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm
	fi
	npm install --silent --ignore-scripts --prefix "$peers/rhea-3.0.5" rhea@3.0.5
fi

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
fi

if ! command -v chromium >/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium
fi

# The package is only unpacked, since installing it would start a Prometheus.
if [ ! -x "$peers/promtool" ]; then
	as_root apt-get update -qq
	package=promtool
	apt-cache show promtool 2>/dev/null | grep -q '^Package:' || package=prometheus
	mkdir -p "$peers"
	unpacked=$(mktemp -d "$peers/download.XXXXXX")
	(cd "$unpacked" && apt-get download -qq $package && dpkg-deb -x ./*.deb .)
	mv "$unpacked/usr/bin/promtool" "$peers"
	rm -r "$unpacked"
fi

if [ ! -x "$peers/rabbitmq-4.2/lib/rabbitmq/sbin/rabbitmq-server" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "RabbitMQ 4.2 comes from conda-forge. Install micromamba, then run make peers again." >&2
		exit 1
	fi
	micromamba create -q -y -p "$peers/rabbitmq-4.2" --override-channels -c conda-forge rabbitmq-server=4.2.5
fi
# The newest NATS server is the one in go.mod.
for version in 2.10.27 2.11.17 2.12.15; do
	if [ ! -x "$peers/nats-${version%.*}/nats-server" ]; then
		CGO_ENABLED=0 GOBIN="$peers/nats-${version%.*}" go install "github.com/nats-io/nats-server/v2@v$version"
	fi
done
echo "The test peers are installed."
