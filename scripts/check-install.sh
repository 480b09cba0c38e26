#!/usr/bin/env bash
# Installs the last commit from a package and by `cargo install --git`, deletes the sources that were built, and has
# each install answer a question, serve its pages and train. Only the models come from outside, out of HF_HOME.
#
#   scripts/check-install.sh [FLAG_FOR_CARGO_INSTALL...]
set -euo pipefail
cd "$(dirname "$0")/.."

models=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
cargo_home=${CARGO_HOME:-$HOME/.cargo}
work=$(mktemp -d -t ear-install-XXXXXXXX)
# Cargo names its copies after this.
clone=$work/$(basename "$work")

delete_sources() { rm -rf "$clone" "$cargo_home"/git/{db,checkouts}/"$(basename "$clone")"-*; }
trap 'kill $(jobs -p) 2>/dev/null || true; delete_sources; rm -rf "$work"' EXIT
fail() { echo "check-install: $1" >&2; exit 1; }

# Of the environment, only what a download needs.
bare=(env --ignore-environment "HF_HOME=$models")
for name in $(compgen -e | grep -iE '^(HF_|SSL_CERT_)|_proxy$'); do
    bare+=("$name=${!name}")
done

# Fails unless a request for PATH gets a reply that holds TEXT.
expect() {
    local path=$1 text=$2 reply
    reply=$(curl --silent --show-error --fail-with-body --location --noproxy '*' --max-time 600 "${@:3}" "$url$path") ||
        fail "$path failed: $reply"
    [[ $reply == *"$text"* ]] || fail "$path does not hold $text: ${reply:0:2000}"
}

check_server() {
    local log=$work/server.log server deadline=$((SECONDS + 900))
    : >"$log"
    "${bare[@]}" "HOME=$PWD" "$1/ear-server" --port 0 --model HuggingFaceTB/SmolLM2-360M-Instruct 2>"$log" &
    server=$!
    until grep --quiet '"ready"' "$log"; do
        { kill -0 "$server" && ((SECONDS < deadline)); } || fail "the server did not get ready: $(cat "$log")"
        sleep 1
    done
    url=$(grep --only-matching --max-count 1 'http://127.0.0.1:[0-9]*' "$log")

    expect / 'web/main.js'
    expect /web/main.js 'import '
    expect /docs 'swagger-ui-bundle.js'
    expect /docs/swagger-ui-bundle.js 'SwaggerUIBundle'
    expect /openapi.json '"/v1/answers"'
    # HTML is read by a second process of the same binary.
    expect /v1/documents '"format":"html"' --header 'Content-Type: text/html' --data-binary '<html><p>Rent is due.'
    expect /v1/answers '"status":"answered"' --header 'Content-Type: application/json' --data '{
        "question": "How much is the deposit?", "documents": [{"text": "Rent is due monthly. The deposit is 1,800 euros."}]}'
    # No word is shared, so this takes the default embedder.
    expect /v1/search 'Dogs' --header 'Content-Type: application/json' --data '{
        "query": "Are pets allowed?", "documents": [{"text": "Dogs and cats may not be kept in the flat."}]}'
    expect /readyz '+ ear-starter'
    kill "$server"
    wait "$server"
}

check_trainer() {
    "${bare[@]}" "HOME=$PWD" timeout 1800 "$1/ear-trainer" run quick --out run \
        --set sft.steps=3 --set rl.steps=0 --set judge.warm_up_steps=0 --set validation.questions=1
    [ "$(grep --count '"loss":[0-9]' run/metrics.jsonl)" -eq 3 ] || fail "the trainer did not take 3 steps"
    [ -s run/adapter/adapter_model.safetensors ] || fail "the trainer left no adapter"
}

git clone --quiet . "$clone"
archive=$("$clone/scripts/package.sh" "$work/dist")
cargo install --locked --git "file://$clone" --root "$work/cargo" "$@" ear-server ear-trainer
delete_sources

(cd "$work/dist" && sha256sum --check "$archive.sha256")
mkdir "$work/package"
tar --extract --file "$archive" --directory "$work/package" --strip-components 1
ls "$work"/package/{LICENSE,README.md,docs/deploying.md,adapters/*/README.md} >/dev/null

for install in package cargo; do
    mkdir "$work/home-$install"
    cd "$work/home-$install"
    check_server "$work/$install/bin"
    check_trainer "$work/$install/bin"
    echo "$install: the server answered and served its pages, and the trainer trained"
done
