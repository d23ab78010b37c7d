#!/usr/bin/env bash
# Builds the sdist, and a wheel for each Rust target, into a new dist/. `make dist` runs it, with
# the `dist` group's tools on PATH. A target whose standard library is missing is skipped.
# usage: build_wheels.sh TARGET...
set -euo pipefail
cd "$(dirname "$0")/.."

# The oldest platform that a target's wheel is to run on. zig links against that C library.
policy_of() {
  case $1 in
    *-linux-gnu) echo manylinux_2_17 ;;
    *-linux-musl) echo musllinux_1_2 ;;
  esac
}

# zig calls musl's library libc.so, which is also the name of a file of glibc's. auditwheel knows it
# only by Alpine's name. musl's loader takes either.
rename_musl() {
  local cpu=$1 unpacked
  unpacked=$(mktemp -d)
  wheel unpack --dest "$unpacked" dist/*musllinux*"$cpu".whl
  patchelf --replace-needed libc.so "libc.musl-$cpu.so.1" "$unpacked"/*/toolroll/_native.abi3.so
  wheel pack --dest-dir dist "$unpacked"/*
  rm -r "$unpacked"
}

# Fails unless auditwheel, from the libraries and symbols that the wheel uses, gives it this tag.
audit() {
  local tag=$1 found
  found=$(auditwheel show --json dist/*"$tag"*.whl |
    python -c 'import json, sys; print(json.load(sys.stdin)["overall_tag"])')
  echo "auditwheel: the $tag wheel is consistent with $found"
  [ "$found" = "$tag" ]
}

rm -rf dist
skipped=()
for target in "$@"; do
  libraries=$(rustc --print target-libdir --target "$target")
  if [ ! -d "$libraries" ]; then
    skipped+=("$target")
    continue
  fi
  policy=$(policy_of "$target")
  options=(--release --locked --target "$target" --target-dir "$PWD/target" --out dist)
  # The first wheel is built from the sdist, which shows that the sdist is complete.
  [ -d dist ] || options+=(--sdist)
  if [ -n "$policy" ]; then
    maturin build "${options[@]}" --zig --compatibility "$policy" --auditwheel check
    cpu=${target%%-*}
    [[ $target != *-musl ]] || rename_musl "$cpu"
    audit "${policy}_$cpu"
  else
    maturin build "${options[@]}"
  fi
done

for target in ${skipped[@]+"${skipped[@]}"}; do
  echo "Skipped $target, which needs its Rust standard library: rustup target add $target"
done
[ -d dist ] || { echo "No wheel was built." >&2; exit 1; }
ls -l dist
