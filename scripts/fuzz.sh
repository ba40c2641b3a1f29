#!/bin/sh
# Runs every fuzz target in turn, each for FUZZTIME.
cd "$(dirname "$0")/.." || exit 1
failed=
for found in $(grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sed 's/func //' | sort); do
	package=$(dirname "${found%:*}") target=${found#*:}
	echo "== $package $target"
	# Unbounded, the shrinking of each new input can take a minute from the search.
	go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10m}" -fuzzminimizetime 200x || failed="$failed $target"
done
if [ -n "$failed" ]; then
	echo "Failed:$failed"
	exit 1
fi
