#!/usr/bin/env bash
# Runs a command beside a throwaway PostgreSQL on loopback, whose URL, less a database's name, is in POSTGRES_URL.
set -euo pipefail

# Debian keeps the server's programs off the PATH.
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
command -v initdb >/dev/null || { echo "there is no initdb; install PostgreSQL" >&2 && exit 1; }

folder=$(mktemp -d)
as_owner=(env --chdir "$folder")
if [ "$(id -u)" = 0 ]; then
    chown nobody "$folder"
    as_owner+=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
trap '"${as_owner[@]}" pg_ctl --pgdata data --mode immediate stop >/dev/null || true; rm -rf "$folder"' EXIT

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')
echo "$password" >"$folder/password"
"${as_owner[@]}" initdb --pgdata data --username ear --pwfile password --auth scram-sha-256 --encoding UTF8 \
    --no-locale --no-sync >/dev/null
"${as_owner[@]}" pg_ctl --pgdata data --log log --wait start \
    --options "-h 127.0.0.1 -p $port -k $folder -N 200" >/dev/null || { cat "$folder/log" >&2 && exit 1; }

POSTGRES_URL=postgres://ear:$password@127.0.0.1:$port "$@"
