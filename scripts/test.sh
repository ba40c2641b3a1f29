#!/bin/sh
# Runs every test, and lists those that were skipped for want of a broker.
cd "$(dirname "$0")/.." || exit 1
FERRY_SKIPPED_LIST=$(mktemp)
export FERRY_SKIPPED_LIST
trap 'rm -f "$FERRY_SKIPPED_LIST"' EXIT

# A fixed seed makes the property-based tests the same on every run.
RAPID_SEED=${RAPID_SEED:-1} go test -count=1 -timeout=18m ./...
status=$?

if [ -s "$FERRY_SKIPPED_LIST" ]; then
	printf '\nSkipped:\n'
	sort "$FERRY_SKIPPED_LIST" | sed 's/^/  /'
	printf 'To install what they need, run: make peers\n'
fi
exit $status
