import io
import json
import subprocess
import sys
import zipfile

import jax
import numpy as np
import pandas as pd
import pytest
from archives import rewrite

import jwnn


@pytest.fixture(scope="module")
def fitted(wave):
    return jwnn.fit(wave.X, wave.y, trainer="recursive")


@pytest.fixture
def path(fitted, tmp_path):
    jwnn.save(fitted, tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_saved_model_is_the_live_one(wave, tmp_path):
    X = pd.DataFrame({"age °": np.exp(3 * wave.X[:, 0]), "kind": np.resize(["a", "ü"], 300)})
    live = jwnn.fit(X, wave.y)
    jwnn.save(live, tmp_path / "no-suffix")
    loaded = jwnn.load(tmp_path / "no-suffix")
    assert loaded.summary == live.summary
    np.testing.assert_equal(loaded.tabulate(X), live.tabulate(X))
    np.testing.assert_equal(loaded.clean(X, wave.y), live.clean(X, wave.y))


def test_training_goes_on_in_a_new_process_as_if_it_had_not_stopped(fitted, path):
    script = (
        "import jax, jwnn\n"
        "with jax.enable_x64():\n"
        "    more = jwnn.datasets.noisy_ripple(50)\n"
        "    bias = jwnn.run(f.model, f.trainer, f.params, *more, f.state).params['bias'].item()\n"
    )
    program = f"import jwnn\nf = jwnn.load({str(path)!r})\n{script}print(bias)"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    here = {"f": fitted}
    exec(script, here)
    assert float(printed.stdout) == here["bias"]


def test_a_full_disk_leaves_the_old_file_intact(fitted, path, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(jwnn.InputError, match="No space left"):
        jwnn.save(fitted, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def claim_a_huge_array(path):
    claim = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(claim, header)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", claim.getvalue())


def shrink_weights(header, arrays):
    key = header["predictor"]["parameters"]["entries"]["units"]["entries"]["weights"]["entry"]
    arrays[key] = arrays[key][:-1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:3000]), "damaged"),
        (lambda path: path.write_text("x,y\n1,2\n"), "not a jwnn model"),
        (lambda path: np.savez(path, x=np.ones(3)), "not a jwnn model"),
        (lambda path: np.savez(path, header=np.array([print], object)), "not a jwnn model"),
        (lambda path: np.savez_compressed(path, header=np.zeros(10**6)), "claims to hold"),
        (claim_a_huge_array, "damaged"),
        (lambda path: rewrite(path, shrink_weights), "damaged"),
        (lambda path: rewrite(path, lambda header, _: header.update(jwnn=99)), "Upgrade jwnn"),
        (lambda path: rewrite(path, lambda h, _: h["learning"].update(version=99)), "Upgrade"),
        (lambda path: rewrite(path, lambda h, _: h["predictor"].update(type="new")), "newer jwnn"),
        (lambda path: rewrite(path, lambda h, _: h["predictor"].update(more=1)), "`more`"),
        (lambda path: rewrite(path, lambda h, _: h.update(learning=None)), "lacks the state"),
    ],
)
def test_unusable_files_are_refused(path, damage, message):
    damage(path)
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.load(path)


def test_numpy_scalars_among_settings_and_names_load_again(wave, tmp_path):
    y = pd.Series(wave.y, name=np.str_("flow"))
    live = jwnn.fit(wave.X, y, trainer="recursive", units=np.int64(15))
    jwnn.save(live, tmp_path / "model.npz")
    loaded = jwnn.load(tmp_path / "model.npz")
    np.testing.assert_equal(loaded.tabulate(wave.X), live.tabulate(wave.X))
    assert '"flow"' in json.dumps(loaded.summary.as_dict())


def test_loading_keeps_float64_without_the_global_switch(path):
    assert not jax.config.jax_enable_x64
    assert {leaf.dtype.name for leaf in jax.tree.leaves(jwnn.load(path).params)} == {"float64"}
