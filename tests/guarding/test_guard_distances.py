"""The distances against scikit-learn's, and their held-out values against fitting again."""

import numpy as np
import pytest
from scipy.stats import ks_2samp, rankdata, spearmanr
from sklearn.covariance import ShrunkCovariance
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from leery import InputError
from leery.guarding import Familiarity, Limits
from leery.guarding.distances import Mahalanobis, Neighbours
from leery.guarding.familiarity import folded
from leery.guarding.ranks import LogRank
from leery.storage import Format, archive


def clusters(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=rows)
    vectors = rng.normal(size=(rows, width)) * np.geomspace(1, 0.1, width) + 2 * np.eye(3, width)[classes]
    return vectors.astype(np.float32), classes


def peer_mahalanobis(vectors, classes, queries):
    means = {each: vectors[classes == each].mean(axis=0) for each in set(classes)}
    peer = ShrunkCovariance(shrinkage=0.01, assume_centered=True).fit(vectors - [means[each] for each in classes])
    return np.sqrt(np.min([peer.mahalanobis(queries - mean) for mean in means.values()], axis=0))


@pytest.mark.parametrize(("rows", "width"), [(700, 16), (60, 100)])
def test_both_distances_equal_scikit_learns_on_normalised_embeddings(rows, width):
    (embeddings, classes), (queries, _) = clusters(rows, width), clusters(600, width, seed=1)
    fitted, _ = Familiarity.fit(embeddings, classes)
    ours = fitted.encoder(queries)

    near = NearestNeighbors(n_neighbors=3).fit(normalize(embeddings)).kneighbors(normalize(queries))[0][:, -1]
    np.testing.assert_allclose(fitted.neighbours.distance(ours), near, rtol=1e-4)
    with_flag = [np.pad(normalize(each), [(0, 0), (0, 1)]) for each in (embeddings, queries)]  # for rows of zeros
    far = peer_mahalanobis(with_flag[0], classes, with_flag[1])
    np.testing.assert_allclose(fitted.mahalanobis.distance(ours), far, rtol=1e-4)


def test_held_out_neighbours_pass_over_the_row_itself_and_no_other():
    vectors, classes = clusters(700, 8)
    fitted, held_out = Neighbours.fit(vectors, classes, most=200)
    near, _ = NearestNeighbors(n_neighbors=4).fit(fitted.kept).kneighbors(vectors)
    kept = near[:, 0] < 1e-6
    assert kept.sum() == 200
    np.testing.assert_allclose(held_out, np.where(kept, near[:, 3], near[:, 2]), rtol=1e-4)


@pytest.mark.parametrize(("rows", "width"), [(80, 6), (30, 60)])
def test_held_out_mahalanobis_equals_fitting_without_the_row(rows, width):
    vectors, classes = clusters(rows, width)
    classes[0] = 7  # a class that vanishes with its one row
    _, held_out = Mahalanobis.fit(vectors, classes)
    again = [peer_mahalanobis(np.delete(vectors, i, 0), np.delete(classes, i), vectors[[i]])[0] for i in range(rows)]
    np.testing.assert_allclose(held_out, again, rtol=0.1 if width > rows else 0.015)  # the mean variance is not redone


@pytest.mark.parametrize(
    ("rows", "width", "limits"),
    [(1000, 10, None), (150, 300, None), (1000, 60, Limits(dimensions=16, fitted_rows=400, kept_rows=50))],
)
def test_held_out_scores_are_distributed_as_fresh_ones(rows, width, limits):
    fitted, held_out = Familiarity.fit(*clusters(rows, width), limits=limits)
    assert ks_2samp(held_out, fitted.score(clusters(2000, width, seed=1)[0])).pvalue > 0.01


def test_held_out_scores_are_in_the_rows_order():
    vectors, classes = clusters(500, 8)
    vectors[123] = [0, 0, 0, 0, 0, 0, 0, 1]
    for fitted_rows in (500, 100):
        assert Familiarity.fit(vectors, classes, limits=Limits(fitted_rows=fitted_rows))[1].argmin() == 123


def test_one_odd_row_in_the_reference_vouches_for_no_others():
    vectors, classes = clusters(500, 8)
    vectors[0] = 50
    fitted, held_out = Neighbours.fit(vectors, classes, most=500)
    assert fitted.distance(vectors[:1] + 0.01)[0] > 10 * np.median(held_out)


def test_every_class_keeps_neighbours_and_few_mean_a_nearer_one():
    vectors, classes = clusters(1000, 4)[0], np.random.default_rng(0).permutation(1000) % 100
    vectors[:, 0] = classes
    fitted, _ = Neighbours.fit(vectors, classes, most=200)
    assert (len(set(fitted.kept[:, 0])), fitted.k) == (100, 1)


def test_folding_keeps_distances():
    rng = np.random.default_rng(0)
    vectors = rng.random((200, 3000)) * rng.uniform(1, 3, (200, 1))  # all positive, as after a ReLU
    narrow = folded(vectors, 512)
    assert narrow.shape == (200, 512)
    np.testing.assert_allclose(np.linalg.norm(narrow, axis=1), np.linalg.norm(vectors, axis=1), rtol=0.15)


def test_log_ranks_follow_true_ranks_and_go_on_falling_beyond_them():
    scores = np.random.default_rng(0).standard_t(3, 5000)
    rank = LogRank.fit(scores)
    np.testing.assert_allclose(rank(scores), np.log(rankdata(scores) / 5001), atol=0.2)
    assert spearmanr(rank(scores), scores).statistic > 0.9999
    assert (np.diff(rank(scores.min() * np.array([1.0, 2, 4, 8]))) < -1).all()


def test_below_a_reference_of_equal_scores_all_is_rare():
    tied, lower = np.exp(LogRank.fit(np.zeros(99))(np.array([0.0, -0.01])))
    assert (tied, lower) == (pytest.approx(0.5), pytest.approx(0, abs=1e-6))


def test_a_familiarity_comes_back_from_bytes():
    vectors, classes = clusters(100, 40)
    fitted, _ = Familiarity.fit(vectors, classes, limits=Limits(dimensions=16))
    again = archive.unpack(Familiarity, archive.pack(fitted, Format("it")), Format("it"), remedy="")
    assert np.array_equal(again.score(vectors), fitted.score(vectors))
    with pytest.raises(InputError, match="at least 20"):
        Familiarity.fit(vectors[:5], classes[:5])
