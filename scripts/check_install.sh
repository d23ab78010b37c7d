#!/usr/bin/env bash
# Installs toolroll into a new environment outside the checkout, and runs try_installed.py there.
# SOURCE is a wheel, an sdist or a git+ URL. The last two are compiled, which needs Rust.
# usage: check_install.sh SOURCE [PYTHON]
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${2:-python3}" -m venv "$work/env"
"$work/env/bin/python" -m pip install --quiet --disable-pip-version-check "$1"
"$work/env/bin/python" -I "$(dirname "$0")/try_installed.py"
echo "ok: $1"
