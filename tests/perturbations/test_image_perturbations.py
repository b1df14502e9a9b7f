import numpy as np
import pytest
from PIL import Image
from scipy import stats
from scipy.ndimage import gaussian_filter

from leery import JPEG, Blur, Brightness, GaussianNoise, InputError, Shift, ToConstant
from leery.perturbations import CATALOGUE, suited

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 12, 10, 3), dtype=np.uint8)
LAYOUTS = {
    "uint8": PIXELS,
    "channels first": np.moveaxis(PIXELS, 3, 1),
    "grey": PIXELS[..., 0],
    "one channel": PIXELS[:, None, :, :, 0],
    "unit floats": (PIXELS / 255).astype(np.float32),
    "half floats": (PIXELS / 255).astype(np.float16),
    "standardised": PIXELS / 64 - 2,
}
every = pytest.mark.parametrize("perturb", CATALOGUE["images"].values(), ids=CATALOGUE["images"])


def rng():
    return np.random.default_rng(1)


@every
@pytest.mark.parametrize("images", LAYOUTS.values(), ids=LAYOUTS)
def test_contract(perturb, images):
    before = images.copy()
    degraded = perturb(images, 0.8, rng())
    assert (degraded.shape, degraded.dtype) == (images.shape, images.dtype)
    assert not np.array_equal(degraded, images)
    assert np.array_equal(degraded, perturb(images, 0.8, rng()))
    assert np.array_equal(perturb(images, 0, rng()), images)
    assert np.array_equal(images, before)


@every
def test_tensors_and_pillow_images_come_back_as_such(perturb):
    torch = pytest.importorskip("torch")
    assert torch.equal(perturb(torch.tensor(PIXELS), 0.5, rng()), torch.tensor(perturb(PIXELS, 0.5, rng())))
    sizes = [(10, 12), (7, 5)]
    assert [image.size for image in perturb([Image.new("RGB", size) for size in sizes], 0.5, rng())] == sizes


@pytest.mark.parametrize("perturb", [Blur(), JPEG(), Shift()])
def test_the_place_of_the_channels_changes_nothing(perturb):
    first = perturb(np.moveaxis(PIXELS, 3, 1), 0.7, rng())
    assert np.array_equal(np.moveaxis(first, 1, 3), perturb(PIXELS, 0.7, rng()))


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9, 1.0])
def test_noise_keeps_mean_and_variance_and_takes_its_share(level):
    images = np.random.default_rng(2).random((3, 200, 200)) * [[[1]], [[5]], [[0.1]]]
    for clean, noisy in zip(images, GaussianNoise()(images, level, rng()), strict=True):
        assert (noisy.mean(), noisy.std()) == pytest.approx((clean.mean(), clean.std()))
        assert np.corrcoef(clean.ravel(), noisy.ravel())[0, 1] == pytest.approx(np.sqrt(1 - level), abs=0.02)


def test_noise_leaves_a_flat_image_flat():
    assert (GaussianNoise()(np.full((1, 4, 4), 0.25), 0.5, rng()) == 0.25).all()


@pytest.mark.parametrize(
    ("pixels", "value", "constant"),
    [
        (np.uint8([3, 90]), "white", 255),
        (np.uint8([3, 90]), 0.5, 128),
        (np.uint8([3, 90]), 40, 40),
        ([0.1, 0.4], "white", 1),
        ([0.1, 0.4], 0.5, 0.5),
        ([2.0, 250.0], "grey", 127.5),
        ([-0.9, 0.8], "black", -1),
        ([-0.4, 2.8], "grey", 1.2),
        ([-0.4, 2.8], 0.5, 0.5),
    ],
)
def test_constants_are_in_the_range_of_the_data(pixels, value, constant):
    assert ToConstant(value)(np.array([[pixels]]), 1, rng()) == pytest.approx(np.full((1, 1, 2), constant))


def test_the_range_is_that_of_the_whole_set():
    images = np.array([[[0.0, 0.5]], [[0.0, 250.0]]])
    assert suited(ToConstant("white"), images)(images[:1], 0.5, rng()).tolist() == [[[127.5, 127.75]]]


def test_known_answers():
    image = np.random.default_rng(3).random((20, 30))
    assert Blur()(image[None], 0.5, rng())[0] == pytest.approx(gaussian_filter(image, 1.0))
    assert Brightness(-2)(image[None], 0.5, rng())[0] == pytest.approx(image / 2)
    assert Brightness(2)(image[None], 0.5, rng())[0] == pytest.approx(np.minimum(image * 2, 1))


def test_shift_moves_a_dot_by_its_share_of_the_size():
    dots = np.zeros((20, 41, 41))
    dots[:, 20, 20] = 1
    _, down, across = Shift()(dots, 0.5, rng()).nonzero()
    assert np.hypot(down - 20, across - 20) == pytest.approx(np.full(20, 10.25), abs=0.75)


def test_jpeg_loses_more_at_higher_levels():
    grey = LAYOUTS["unit floats"][..., 0]
    errors = [np.abs(JPEG()(grey, level, rng()) - grey).mean() for level in (0.01, 0.5, 1)]
    assert errors[0] < 0.01 < errors[1] < errors[2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianNoise()(PIXELS, 2, rng()), "levels run from 0"),
        (lambda: GaussianNoise()(["words"], 1, rng()), "uint8 or float"),
        (lambda: Blur()(np.ones((2, 784)), 1, rng()), "height × width"),
        (lambda: ToConstant("pink"), "'black', 'grey', 'white'"),
        (lambda: suited(GaussianNoise, PIXELS), r"GaussianNoise\(\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_pure_noise_is_normal_and_independent():
    image = stats.zscore(np.random.default_rng(1).random((1, 300, 300)), axis=None)
    noise = GaussianNoise()(image, 1, rng()).ravel()
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.01
