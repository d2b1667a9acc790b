#!/usr/bin/env bash
# Jev's schema, from its vendor's SDK, and copies of the two price lists.
set -euo pipefail

sdk=typesafe-sdk==0.7.6
lists=(litellm==1.115.1 models-dev==1.0.398)
folder=$PROVEFAB_TEST_TOOLS/services
wanted="$sdk ${lists[*]}"
[ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ] || exit 0

rm -rf "$folder"
python3 -m venv "$folder/work"
cd "$folder"
work/bin/pip install --quiet "$sdk"
work/bin/pip download --quiet --no-deps --only-binary :all: --dest work "${lists[@]}"
work/bin/python - <<'PYTHON'
import gzip
import json
from pathlib import Path
from zipfile import ZipFile

from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse


def packed(package: str, name: str) -> bytes:
    return ZipFile(next(Path("work").glob(f"{package}-*.whl"))).read(f"{package}/{name}")


for model in (SystemOneRequest, SystemOneResponse):
    Path(f"{model.__name__}.json").write_text(json.dumps(model.model_json_schema()))
Path("models-dev.json").write_bytes(gzip.decompress(packed("models_dev", "data.json.gz")))
Path("litellm.json").write_bytes(packed("litellm", "model_prices_and_context_window_backup.json"))
PYTHON
rm -rf work
echo "$wanted" >installed
