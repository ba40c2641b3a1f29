#!/bin/sh
# Installs the brokers, the database and the browser that the tests start, on Debian or a system like it.
set -eu
peers=${FERRY_PEERS:-$HOME/.cache/ferry-peers}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

if [ ! -x /usr/lib/rabbitmq/bin/rabbitmq-server ]; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends rabbitmq-server
fi

if [ ! -d /usr/share/activemq/lib ] || [ ! -f /usr/share/java/xstream.jar ] || ! command -v javac >/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends activemq libxstream-java default-jdk-headless
fi

if ! /usr/bin/python3 -c 'import stomp' 2>/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-stomp
fi

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
fi

if ! command -v chromium >/dev/null; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium
fi

if [ ! -x "$peers/rabbitmq-4.2/lib/rabbitmq/sbin/rabbitmq-server" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "RabbitMQ 4.2 comes from conda-forge. Install micromamba, then run make peers again." >&2
		exit 1
	fi
	micromamba create -q -y -p "$peers/rabbitmq-4.2" --override-channels -c conda-forge rabbitmq-server=4.2.5
fi
echo "The test peers are installed."
