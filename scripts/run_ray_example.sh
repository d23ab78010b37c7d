#!/usr/bin/env bash
# Runs examples/ray_evaluation.py on this checkout, with Ray in an environment of its own.
#
# Ray probes outside addresses as it starts, so it runs only in a network namespace that has nothing
# but loopback. The PID namespace ends whatever Ray leaves running.
set -euo pipefail
cd "$(dirname "$0")/.."

isolated() {
  unshare --map-root-user --net --pid --mount-proc --kill-child \
    bash -c 'ip link set lo up && "$@"; exit' bash "$@"
}

if ! reason=$(isolated true 2>&1); then
  echo "Skipped the Ray example: it needs unshare, ip and user namespaces to cut off the network."
  echo "$reason"
  exit 0
fi

uv=${UV:-.venv/bin/uv}
"$uv" venv --quiet --allow-existing --python .venv/bin/python .tools/ray
"$uv" pip install --quiet --compile-bytecode --python .tools/ray --group ray
# toolroll comes from the checkout's own environment, where it is already built.
packages=$(echo .venv/lib/python3*/site-packages)
echo "import site; site.addsitedir('$PWD/$packages')" > ".tools/ray/${packages#.venv/}/checkout.pth"

# For all that Ray writes. That includes sockets, whose paths must be short.
scratch=$(mktemp -d /tmp/ray.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
isolated env RAY_USAGE_STATS_ENABLED=0 RAY_ADDRESS=local HOME="$scratch" TMPDIR="$scratch" \
  .tools/ray/bin/python examples/ray_evaluation.py
