#!/usr/bin/env bash
# Builds the targets in fuzz/, and runs each in turn for SECONDS of CPU time. It stops at the first find.
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]
set -euo pipefail
cd "$(dirname "$0")/../fuzz"

seconds=${1:-600}
[[ $seconds =~ ^[0-9]+$ ]] || { echo "SECONDS must be a whole number, not '$seconds'" >&2; exit 2; }
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(decoder verifier html rtf docx packages)
for target in "${targets[@]}"; do
    [ -d "seeds/$target" ] || { echo "there is no target '$target' in fuzz/" >&2; exit 2; }
done
work=${XDG_CACHE_HOME:-$HOME/.cache}/ear/fuzz

# The flags that cargo-fuzz passes, less the sanitizer, which needs a nightly compiler.
flags=-Cpasses=sancov-module
for flag in level=4 inline-8bit-counters pc-table trace-compares; do
    flags+=" -Cllvm-args=-sanitizer-coverage-$flag"
done
# With --target, build scripts are built without them.
host=$(rustc --print host-tuple)
RUSTFLAGS=$flags cargo build --release --locked --target "$host" --target-dir "$work/target" "${targets[@]/#/--bin=}"

trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
for target in "${targets[@]}"; do
    mkdir -p "$work/corpus/$target" "$work/finds"
    log=$work/$target.log
    "$work/target/$host/release/$target" "$work/corpus/$target" "seeds/$target" -dict="dictionaries/$target.dict" \
        -max_len=4096 -len_control=20 -timeout=20 -rss_limit_mb=1024 -print_final_stats=1 -artifact_prefix="$work/finds/$target-" \
        2>"$log" &
    pid=$!
    # libFuzzer's own limit is by the clock, which gives a busy machine less fuzzing.
    limit=$((seconds * $(getconf CLK_TCK)))
    while sleep 1 && read -ra stat 2>/dev/null <"/proc/$pid/stat"; do
        ((stat[13] + stat[14] < limit)) || kill -USR1 "$pid" 2>/dev/null || true
    done
    if ! wait "$pid"; then
        grep --text -A 2 -E 'panicked at|ERROR:|Test unit written' "$log" | cut -c -1000 >&2
        echo "$target: a find; the whole log is $log" >&2
        exit 1
    fi
    awk -v target="$target" '$3 == "cov:" { edges = $4 } /number_of_executed_units/ { runs = $2 }
        END { print target ": no find in " runs " runs, which reached " edges " edges" }' "$log"
done
