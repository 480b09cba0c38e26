#!/usr/bin/env bash
# Builds both binaries, and packs them with the manual into FOLDER/ear-VERSION-TARGET.tar.gz, beside its checksum.
# It prints the archive's path.
#
#   scripts/package.sh [FOLDER [CARGO_FLAG...]]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
out=$(realpath --canonicalize-missing "${1:-$root/target/dist}")
cd "$root"

# Cargo says where it put each binary, wherever its target folder is.
built=$(cargo build --release --locked --bin ear-server --bin ear-trainer --message-format json-render-diagnostics "${@:2}" |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
mapfile -t binaries <<<"$built"
version=$(cargo pkgid ear-server | sed 's/.*[#@]//')
name=ear-$version-$(rustc --print host-tuple)

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
install -D -t "$staging/$name/bin" "${binaries[@]}"
# At their places in the repository, so that the links between them hold.
cp --recursive --parents LICENSE README.md docs adapters/*/README.md "$staging/$name"

mkdir -p "$out"
tar --create --gzip --file "$out/$name.tar.gz" --directory "$staging" --sort name \
    --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX "$name"
(cd "$out" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
