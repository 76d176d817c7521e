import json
from pathlib import Path

import numpy as np

STORED = Path(__file__).parents[1] / "models"


def header_of(path):
    with np.load(path) as archive:
        return json.loads(archive["header"].item())


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].item())
    change(header, arrays)
    np.savez(path, **arrays | {"header": np.array(json.dumps(header).encode())})
