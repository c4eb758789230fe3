#!/usr/bin/env bash
# Builds the five zips in target/lambda. It needs cargo-lambda and zig: `pip install cargo-lambda
# ziglang`. Arguments go to `cargo lambda build`; give --arm64 for that architecture.
set -euo pipefail
cd "$(dirname "$0")/.."

# Naming the packages keeps the emulators' features out of their shared dependencies.
packages=()
for function in webhook processor courier reconciler api; do
  packages+=(--package "paidonce-$function" --bin "$function")
done

# aws-lc's CPU jitter source slows every cold start, and has aborted processes on fresh machines.
export AWS_LC_SYS_NO_JITTER_ENTROPY=1

# cargo lambda's own settings would make a panic abort, and so let one message end its batch.
cargo lambda build --profile deploy --locked --disable-optimizations --output-format zip "${packages[@]}" "$@"
