#!/usr/bin/env bash
# Fuzzes the request parser with the matcher, then the JSON scanner, each for SECONDS (default 600).
# Needs clang with libFuzzer. Inputs that fail are left in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."

CXX=clang++ cmake -G Ninja -B build-fuzz --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS=-O1 -DORSLOT_SANITIZE=address,undefined,fuzzer-no-link
cmake --build build-fuzz --target request_fuzzer json_fuzzer

mkdir -p build-fuzz/{corpus,json}
cp deploy/request.schema.json helm/orslot/values.schema.json build-fuzz/json
printf '%s' '{"items": [{"a": ["\\\"]\u00e9"], "b": -1.5e3}]}' >build-fuzz/json/list
/usr/bin/python3 - <<'END'
import pathlib, yaml
for i, example in enumerate(yaml.safe_load(open("tests/request_examples.yaml"))):
    pathlib.Path(f"build-fuzz/corpus/example-{i}").write_text(example["request"])
END
cd build-fuzz
./request_fuzzer corpus -dict=../tests/fuzz/request.dict -max_len=2048 -timeout=20 \
  -max_total_time="${1:-600}"
./json_fuzzer json -max_len=512 -timeout=20 -max_total_time="${1:-600}"
