#!/usr/bin/env bash
# Installs and builds what it needs, starts a local broker, feeds it sensor readings, and fills a
# table. With WEIR_BUILD set, it uses the weir in that folder.
set -euo pipefail
example=$(realpath "$(dirname "$0")")
cd "$example/../../.."
source etc/setup.sh

use_kafka
if [[ -z ${WEIR_BUILD:-} ]]; then
    etc/install-deps.sh
    build_preset release
fi
PYTHONPATH=etc exec python "$example/demo.py" "${WEIR_BUILD:-build/release}/weir"
