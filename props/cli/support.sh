# shellcheck shell=bash
# For the tests of the command line. The first argument is the binary; the test then runs in an empty folder.
set -uo pipefail
# shellcheck disable=SC2034  # The tests read it.
root=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$(cd "$(dirname "$1")" && pwd):$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1
failed=0

# expect STATUS TEXT COMMAND...: it exits with STATUS, and TEXT is in what it prints, which is left in $output.
expect() {
  local status
  output=$("${@:3}" 2>&1)
  status=$?
  [[ $status == "$1" && $output == *"$2"* ]] && return
  printf 'FAILED: %s\nexpected exit %s and "%s", got exit %s:\n%s\n\n' "${*:3}" "$1" "$2" "$status" "$output"
  failed=1
}

# eventually COMMAND...: waits for it to succeed, for a minute at most.
eventually() {
  for _ in {1..1200}; do
    "$@" &>/dev/null && return
    sleep 0.05
  done
  echo "FAILED: never true: $*"
  failed=1
}

finish() { exit "$failed"; }
