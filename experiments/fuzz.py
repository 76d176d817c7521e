"""Feed damaged tables and model files to their readers. Each must give a result or an InputError.

    python -m experiments.fuzz tables --seconds 60
    python -m experiments.fuzz models --seconds 120

A case depends on its number alone, so `--first N --seconds 0` repeats it with a traceback. Cases
run in a process of their own, under a cap on memory, so that a crash or a hang is a finding too.
"""

import argparse
import copy
import functools
import io
import json
import logging
import multiprocessing
import random
import resource
import tempfile
import time
import traceback
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

import jwnn

ROOT = Path(__file__).parents[1]
PATIENCE = 60  # seconds for one case

CELLS = ["NA", "nan", "inf", "-inf", "1e999", "1,234", "1.234,5", "(3)", "3-", "1D3", "٣", "²", "½"]
CELLS += ["TRUE", "#", "#N/A", "-", "--", "Total", "°C", "=", "0x1F", "", " ", '"', '""', '"a\nb"']
CELLS += ["# note", "sep=;", "2024-01-01", "1 234", "9" * 400, "1_0"]
BYTES = [
    *(bytes([byte]) for byte in b'\0\r\n\t ",;|.#\\\x0b\x0c\x1a\x1c\x85\xa0\xff'),
    *[b"\r\n", b"\n\n", b"\xef\xbb\xbf", b"\xff\xfe", "\u2028".encode(), "\xa0".encode()],
]
NODES = [None, True, -1, 0, 1, 2, 7, 10**9, 10**30, 0.5, float("nan"), "", "x", [], {}]
NODES += [{"tuple": []}, {"tuple": [0]}, {"dict": {}}, {"list": [1]}, {"code": "content.model"}]
DTYPES = ["U", "S", "?", "i8", "u1", "f2", "c16", ">f8"]
ARRAYS = [
    lambda array: array.ravel()[:-1],
    lambda array: array[:0],
    lambda array: array[None],
    lambda array: array.T,
    lambda array: np.concatenate([array, array]),
    lambda array: -array,
    *(lambda array, kind=kind: array.astype(kind) for kind in DTYPES),
    *(lambda array, one=one: np.full_like(array, one) for one in (0, 1e9, np.nan, np.inf)),
]


def damaged_table(rng):
    width, height = rng.choice([1, 2, 3, 6]), rng.choice([1, 2, 5, 30, 120])
    rows = [[f"c{column}" for column in range(width)]] * rng.choice([0, 1, 1, 1, 2])
    rows += [[f"{rng.gauss(0, 99):.{rng.choice([0, 2])}f}" for _ in range(width)]] * 2
    rows += [[f"{rng.gauss(0, 99):.2f}" for _ in range(width)] for _ in range(height)]
    rows = [list(row) for row in rows[: height + 1]]
    for _ in range(rng.choice([0, 1, 3, 10])):
        row, start = rng.choice(rows), rng.randrange(width)
        row[start : start + rng.choice([0, 1, 1, 1, 9])] = rng.choices(CELLS, k=rng.randrange(3))
    if rng.random() < 0.03:
        pd.DataFrame(rows).to_excel(book := io.BytesIO(), header=False, index=False)
        data = book.getvalue()
    else:
        separator, end = rng.choice([*",,;\t| ", "  ", ", "]), rng.choice(["\n", "\r\n", "\r"])
        text = "".join(separator.join(row) + end for row in rows).replace(".", rng.choice("...,"))
        data = text.encode(rng.choice(["utf-8"] * 6 + ["utf-16", "latin-1"]), "replace")
    return damaged_bytes(data, rng, rng.choice([0, 0, 1, 2, 8]))


def damaged_bytes(data, rng, times):
    for _ in range(times):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 0, 1, 1, 9, len(data)])
        data = data[:start] + rng.choice([*BYTES, b"", data[start // 2 : start]]) + data[end:]
    return data


def try_table(rng, path, tell):
    path.write_bytes(data := damaged_table(rng))
    chunking, size = import_module("jwnn.tables.chunks"), rng.choice([0, 0, 7, 64, 999])
    tell(f"chunks of {size or 'any size'}: {data[:200]!r}")
    chunking.WHOLE_BYTES, chunking.CHUNK_BYTES = (0, size) if size else (len(data), 0)
    for table in filter(None, chunking.chunks(str(path), text=rng.choice([[], ["c0"]]))):
        table.select(table.frame.columns)
        if not size:
            assert table.as_written().shape == table.frame.shape


def places(node, trail=""):
    """Every container in a header, with one of its keys and the way to it."""
    for key, member in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key, f"{trail}.{key}".replace(".fields.", ".")
        if isinstance(member, dict | list):
            yield from places(member, f"{trail}.{key}")


@functools.cache
def unpacked(source):
    with np.load(source) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").item()), arrays


def damaged_model(source, rng):
    """The bytes, and what was changed. Most keep a valid checksum, or few would get far."""
    if (choice := rng.random()) < 0.1:
        return damaged_bytes(source.read_bytes(), rng, 1), "its bytes"
    header, arrays = copy.deepcopy(unpacked(source))
    if choice < 0.5 and arrays:
        key, change = rng.choice(list(arrays)), rng.choice(ARRAYS)
        try:
            arrays[key] = np.asarray(change(arrays[key]))
        except ValueError, TypeError, IndexError:  # the change does not suit this array
            del arrays[key]
        change = f"{key} = {arrays.get(key)!r:.60}"
    else:
        (node, key, trail), (other, its_key, _) = rng.choices(list(places(header)), k=2)
        node[key] = copy.deepcopy(other[its_key] if choice < 0.6 else rng.choice(NODES))
        change = f"{trail} = {node[key]!r:.60}"
        if choice > 0.9:
            del node[key]
            change = f"no {trail}"
    np.savez(file := io.BytesIO(), header=np.array(json.dumps(header).encode()), **arrays)
    return file.getvalue(), change


def try_model(rng, path, tell, folder):
    source = rng.choice(sorted(folder.glob("*.npz")))
    data, change = damaged_model(source, rng)
    tell(f"{source.name}: {change}")
    path.write_bytes(data)
    use(jwnn.load(path), intact(source), path)


intact = functools.cache(jwnn.load)


def use(model, like, path):
    """What the commands do with a model, on rows that suit the undamaged one."""

    def rows(columns):
        def cells(column):
            return np.resize(getattr(column, "levels", np.sin(np.arange(60) / 3)), 60)

        return (
            pd.DataFrame({own.label: cells(own) for own in columns.used}) if columns.used else None
        )

    X, y = rows(like.inputs), rows(like.targets)
    str(model)
    json.dumps(model.summary.as_dict())
    if not hasattr(like, "simulate"):
        model.tabulate(X), model.cautions(X), model.score(X, y)
    elif isinstance(like, jwnn.Plant):
        model.tabulate(model.forecast(y, 3, X, X, level=0.9))
    if hasattr(like, "observe"):
        model = model.observe(X, y)[0]
        str(model)
    jwnn.save(model, path)


def work(attempt, first, arguments, pipe, path):
    resource.setrlimit(resource.RLIMIT_AS, (int(arguments.gigabytes * 2**30),) * 2)
    logging.disable()
    warnings.simplefilter("ignore")
    for number in range(first, 2**62):
        try:
            attempt(random.Random(number), path, lambda case: pipe.send(("case", case)))
            outcome = "result"
        except jwnn.InputError:
            outcome = "refused"
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if frame.filename.startswith(str(ROOT / "jwnn"))]
            where = (last or frames)[-1]
            outcome = f"{type(error).__name__} at {Path(where.filename).name}:{where.lineno}"
            if not arguments.seconds:
                traceback.print_exc()
        pipe.send(("outcome", outcome))
        if not arguments.seconds:
            return


def outcomes(attempt, arguments, path):
    """(number, case, outcome) without end. A worker that dies or hangs is replaced."""
    context, number, case = multiprocessing.get_context("spawn"), arguments.first, ""
    while True:
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(attempt, number, arguments, theirs, path))
        worker.start()
        theirs.close()
        try:
            while ours.poll(PATIENCE):
                kind, text = ours.recv()
                if kind == "case":
                    case = text
                else:
                    yield number, case, text
                    number += 1
            yield number, case, "hang"
        except EOFError:
            yield number, case, "crash"
        finally:
            worker.kill()
            worker.join()
        number += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reader", choices=["tables", "models"])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--gigabytes", type=float, default=4, help="the cap on memory")
    parser.add_argument("--models", type=Path, default=ROOT / "tests/models", help="to damage")
    arguments = parser.parse_args()
    models = functools.partial(try_model, folder=arguments.models)
    attempt = try_table if arguments.reader == "tables" else models
    counts, end = Counter(), time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        cases = outcomes(attempt, arguments, Path(folder) / "case")
        for number, case, outcome in cases:
            counts[outcome] += 1
            if outcome not in ("result", "refused") and counts[outcome] <= 3:
                print(f"case {number}: {outcome}: {' '.join(case.splitlines())}", flush=True)
            if time.monotonic() > end:
                cases.close()
    print(f"{counts.total()} cases:", ", ".join(f"{n} {kind}" for kind, n in counts.most_common()))
    raise SystemExit(bool(counts.keys() - {"result", "refused"}))


if __name__ == "__main__":
    main()
