#!/bin/sh
# Runs every fuzz target in turn, each for FUZZTIME. Arguments go to "go test".
cd "$(dirname "$0")/.." || exit 1
failed=
for found in $(grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sed 's/func //' | sort); do
	package=$(dirname "${found%:*}") target=${found#*:}
	echo "== $package $target"
	go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10m}" "$@" || failed="$failed $target"
done
if [ -n "$failed" ]; then
	echo "Failed:$failed"
	exit 1
fi
