from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from leery import InputError
from leery.paper import data
from leery.paper.data import Rows, Source

FEW = Rows(train=5, test=6, shifted=7)


def test_news_splits_by_parity_and_pairs_the_groups(shared):
    news = data.news(Source(shared / "data", seed=0), Rows())
    table = pl.read_parquet(shared / "data/20newsgroups/test.parquet")

    assert news.classes == table.filter(pl.col("label") % 2 == 0)["label_text"].unique().sort().to_list()
    for split, parity in (news.test, 0), (news.shifted["odd-groups"], 1):
        expected = [(text, group // 2) for text, group in table["text", "label"].rows() if group % 2 == parity]
        assert sorted(zip(split.inputs, split.labels, strict=True)) == sorted(expected)


@pytest.mark.parametrize(("load", "shape"), [(data.mnist, (1, 28, 28)), (data.cifar, (3, 32, 32))])
def test_shifted_images_take_the_models_shape_and_range(shared, load, shape):
    images = load(Source(shared / "data", seed=0), FEW)

    assert (len(images.train), len(images.test)) == (5, 6)
    for split in images.shifted.values():
        assert split.inputs.shape == (7, *shape)
        assert split.inputs.dtype == np.float32
        assert 0 <= split.inputs.min() < 0.5 < split.inputs.max() <= 1


def test_downloads_name_the_hub_repository_and_drop_unlabelled_rows(tmp_path, monkeypatch):
    pl.DataFrame({"premise": ["a", "b"], "hypothesis": ["c", "d"], "label": [-1, 2]}).write_parquet(tmp_path / "t")
    asked = []

    def download(repository, file, *, repo_type):
        asked.append((repository, file, repo_type))
        return tmp_path / "t"

    monkeypatch.setattr(data, "hf_hub_download", download)
    assert data.snli(Source(None, seed=0), FEW).train.inputs == [("b", "d")]
    assert asked[0] == ("stanfordnlp/snli", "plain_text/train-00000-of-00001.parquet", "dataset")


def test_news_downloads_through_scikit_learn(monkeypatch):
    def fetch(*, subset, remove):
        return SimpleNamespace(data=[f"even {subset}", f"odd {subset}"], target=np.array([4, 7]))

    monkeypatch.setattr(data, "fetch_20newsgroups", fetch)
    news = data.news(Source(None, seed=0), FEW)
    assert (news.train.inputs, news.train.labels.tolist()) == (["even train"], [2])
    assert (news.shifted["odd-groups"].inputs, news.shifted["odd-groups"].labels.tolist()) == (["odd test"], [3])


def test_a_failed_download_says_what_to_put_where(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(data, "hf_hub_download", unreachable)
    with pytest.raises(InputError, match=r"datasets/ylecun/mnist as DIR/ylecun/mnist/mnist/train.*--data-dir DIR"):
        data.mnist(Source(None, seed=0), FEW)


def test_a_missing_file_says_what_to_put_where(tmp_path):
    with pytest.raises(InputError, match=r"save 20 Newsgroups without headers.*20newsgroups/train\.parquet"):
        data.news(Source(tmp_path, seed=0), FEW)
