"""`leery audit DATA --model MODEL`, and the kinds of DATA."""

import io
import pickle
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from leery import InputError
from leery.running.datasets import read_dataset

MODELS = """
import numpy as np

def shade(batch):
    print("chatter")
    light = np.array([np.mean(image) / 255 for image in batch])
    return np.column_stack([1 - light, light])

def build():
    return lambda batch: [[3.0 * text.count("bad"), 3.0 * text.count("good")] for text in batch]

def larger(batch):
    return batch * 5
"""
SHADES = np.uint8([20] * 20 + [230] * 20)[:, None, None] * np.ones((4, 6), np.uint8)
LABELS = [0] * 20 + [1] * 20


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mine.py").write_text(MODELS)
    np.savez("shades.npz", images=SHADES, labels=LABELS)
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def audit(cli):
    return lambda data, model, *flags: cli("audit", data, "--model", model, "--n-levels", 3, "--json", *flags)


def png(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def test_arrays_tables_and_folders_of_images_agree(audit):
    pl.DataFrame({"img": [{"bytes": png(each), "path": None} for each in SHADES], "label": LABELS}).write_parquet(
        "t.pq"
    )
    for row, (image, label) in enumerate(zip(SHADES, LABELS, strict=True)):
        write(f"folder/{label}/deeper/{row:02}.PNG", png(image))
    write("folder/.cache/junk.png", b"junk")
    np.save("bare.npy", SHADES)
    np.save("labels.npy", LABELS)

    expected = audit("shades.npz", "mine:shade")
    assert "read as probs" in expected.err
    assert expected.json["reference"]["confidence"] == pytest.approx((235 + 230) / 2 / 255)
    for data, *flags in (["t.pq"], ["folder"], ["bare.npy", "--labels", "labels.npy"]):
        assert audit(data, "mine.py:shade", *flags).json == expected.json


def test_rows_are_sampled_at_random_and_saved(audit):
    first = audit("shades.npz", "mine:shade", "--rows", 12, "--save", "kept", "--shifted", "same=shades.npz").json
    assert first["reference"]["rows"] == first["shifted"]["same"]["rows"] == 12
    assert set(pl.read_parquet("kept/reference.parquet")["label"]) == {0, 1}
    assert "its seed differed" in audit("shades.npz", "mine:shade", "--rows", 12, "--save", "kept", "--seed", 1).err


def test_text_with_classes_a_label_map_and_a_foreign_set(audit):
    Path("reference.csv").write_text("id,Review,stars\n" + "1,good film,5\n2,bad film,1\n" * 20)
    Path("target.jsonl").write_text('{"text": "good grief"}\n' * 40)
    flags = ["--column", "label=stars", "--classes", "neg,pos", "--label-map", "1=neg,5=pos", "--perturb", "truncation"]
    result = audit("reference.csv", "mine:build", *flags, "--shifted", "target.jsonl", "--foreign", "target").json
    assert result["sweeps"]["truncation"]["accuracy"] == [1, 1, 0.5]
    assert result["shifted"]["target"]["verdict"] == "blind"


def test_a_label_map_without_a_name_spares_a_reference_that_does_not_need_it(audit):
    np.savez("swapped.npz", images=SHADES, labels=LABELS[::-1])
    result = audit("shades.npz", "mine:shade", "--shifted", "swapped.npz", "--label-map", "0=1,1=0").json
    assert result["reference"]["accuracy"] == result["shifted"]["swapped"]["accuracy"] == 1


def test_a_shifted_tables_columns_are_bound_by_name(audit):
    Path("reference.csv").write_text("a,b,label\n" + "2,1,0\n1,2,1\n" * 20)
    Path("target.csv").write_text("label,b,a\n" + "0,1,2\n1,2,1\n" * 20)
    Path("other.csv").write_text("a,c,label\n" + "2,1,0\n")
    assert audit("reference.csv", "mine:larger", "--shifted", "target.csv").json["shifted"]["target"]["accuracy"] == 1
    assert "there is no 'b'" in audit("reference.csv", "mine:larger", "--shifted", "other.csv").err


def test_a_table_from_a_spreadsheet_gives_the_same_numbers():
    Path("table.csv").write_text("a;b;label\r\n0,5;1,250;0\r\nNA;-2,5;1\r\n", encoding="utf-8-sig")
    np.testing.assert_array_equal(read_dataset("table.csv").inputs, [[0.5, 1.25], [np.nan, -2.5]])

    Path("table.csv").write_text('a,b,label\n1,"1,250",0\n2,900,1\n')
    with pytest.raises(InputError, match="'b' has '1,250', whose comma could mark decimals or thousands"):
        read_dataset("table.csv")


def test_images_are_upright_8_bit_and_of_one_mode():
    turned = Image.Exif()
    turned[0x0112] = 6
    write("set/a/deep.png", png(np.full((2, 3), 0x8000, np.uint16)))
    write("set/a/turned.png", png(np.zeros((3, 2, 3), np.uint8), exif=turned))
    files = read_dataset("set").inputs
    sent = pickle.dumps(files)
    Path("set/a/deep.png").unlink()
    batch = files[0].decode_batch(pickle.loads(sent))
    assert batch.shape == (2, 2, 3, 3)
    assert (batch[0] == 128).all()


def test_pickled_arrays_stay_shut():
    np.savez("objects.npz", x=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(InputError, match="not objects"):
        read_dataset("objects.npz")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("shades.npz --model mine:absent", "nothing called 'absent'"),
        ("shades.npz --model absent:f", "No module named 'absent'"),
        ("shades.npz --model absent.onnx", "no such file"),
        ("shades.npz --model broken.onnx", "onnxruntime cannot load it"),
        ("shades.npz --model ./absent/folder", "no such folder"),
        ("shades.npz --model model.pkl", "no pickles"),
        ("shades.npz --model mine:shade --perturb typos", "no sweep 'typos' for images"),
        ("shades.npz --model mine:shade --foreign typo", "--foreign names the set 'typo'"),
        ("shades.npz --model mine:shade --sweep a=b", "--perturb"),
        ("shades.npz --model mine:shade --skip-bad", "for files of predictions"),
        ("shades.npz --n-levels 5", "--n-levels is for running a model; add --model"),
        ("absent.npz --model mine:shade", "absent.npz: cannot be read"),
        ("mixed.csv --model mine:shade", "name them with --input"),
        ("bad --model mine:shade", "cat/1.jpg cannot be read as an image"),
    ],
)
def test_mistakes_end_in_one_message(cli, args, message):
    write("broken.onnx", b"junk")
    write("bad/cat/1.jpg", b"junk")
    write("mixed.csv", b"age,town,label\n30,Leeds,0\n")
    run = cli("audit", *args.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize(
    ("package", "command", "extra"),
    [
        ("onnxruntime", "audit shades.npz --model a.onnx", "onnx"),
        ("transformers", "audit shades.npz --model .", "torch"),
        ("ray", "audit shades.npz --model mine:shade --ray local", "ray"),
        ("uvicorn", "serve reference.csv --state state", "serve"),
        ("sklearn", "paper", "paper"),
    ],
)
def test_a_missing_extra_gets_its_command(cli, monkeypatch, package, command, extra):
    monkeypatch.setitem(sys.modules, package, None)
    assert f"pip install 'leery[{extra}]'" in cli(*command.split()).err
