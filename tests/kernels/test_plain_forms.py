"""Each speed trick against its plain form: the same values, and the same gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import arrays, assert_trees_close, shrunk
from jax import lax

import ff_jax
from ff_jax.kernels import passes, rewriting, switch
from ff_jax.kernels.pair_sums import pair_sums
from ff_jax.kernels.shared_product import overwritten
from ff_jax.kernels.windows import window_max, window_mean


def assert_agrees(function, *shapes):
    random = np.random.default_rng(0)
    operands = [random.normal(size=shape).astype(np.float32) for shape in shapes]

    def value_and_gradients(*operands):
        value, pull_back = jax.vjp(function, *operands)
        return value, pull_back(jnp.cos(jnp.arange(value.size)).reshape(value.shape))

    def rewritten(*operands):
        return rewriting.call(lambda: value_and_gradients(*operands), bfloat16=False)

    with jax.default_matmul_precision("highest"):
        fast = jax.jit(rewritten)(*operands)
        with switch.plain(True):
            assert_trees_close(fast, jax.jit(value_and_gradients)(*operands), atol=2e-4)


@pytest.mark.parametrize(
    ("formula", "left", "right"),
    [
        ("bi,io->bo", (10, 50), (50, 7)),
        ("bi,oi->bo", (40, 5), (7, 5)),
        ("kbi,io->kbo", (2, 3, 5), (5, 4)),
        ("bhd,hdo->bo", (3, 2, 4), (2, 4, 5)),
        ("hqd,hkd->hqk", (2, 3, 4), (2, 5, 4)),
        ("i,i->", (6,), (6,)),
    ],
)
def test_products(formula, left, right):
    assert_agrees(lambda a, b: jnp.einsum(formula, a, b), left, right)


def test_products_inside_a_loop_and_a_condition():
    def recur(x, kernel):
        def once(h, _):
            return lax.cond(h.sum() > 0, lambda: jnp.tanh(h @ kernel), lambda: h @ kernel.T), None

        return lax.scan(once, x, length=3)[0]

    assert_agrees(recur, (4, 3), (3, 3))


@pytest.mark.parametrize(
    ("images", "kernel", "options"),
    [
        ((3, 1, 7, 6), (4, 1, 3, 3), {}),
        ((3, 5, 7, 6), (4, 5, 3, 3), {"padding": "VALID"}),
        ((3, 2, 7, 6), (4, 2, 3, 2), {"window_strides": (2, 3)}),
        ((3, 4, 7, 6), (6, 2, 3, 3), {"feature_group_count": 2}),
        ((3, 2, 7, 6), (4, 2, 3, 3), {"rhs_dilation": (2, 1)}),
        ((3, 2, 4, 3), (4, 2, 3, 3), {"lhs_dilation": (2, 2), "padding": [(1, 2), (0, 1)]}),
        ((3, 2, 9), (4, 2, 3), {"window_strides": (1,)}),
    ],
)
def test_convolutions(images, kernel, options):
    options = {"window_strides": (1, 1), "padding": "SAME"} | options
    assert_agrees(lambda x, k: lax.conv_general_dilated(x, k, **options), images, kernel)


@pytest.mark.parametrize("reduce", [window_max, window_mean])
@pytest.mark.parametrize("window", [(2, 2), (3, 1), (9, 9)])
def test_windows(reduce, window):
    assert_agrees(lambda maps: reduce(maps, window), (2, 11, 10, 3))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("batch", "units"), [(3, 5), (50, 130)])
def test_pair_sums(training, batch, units):
    def sums(z, labels):
        return pair_sums(lambda x: jax.nn.relu(x) ** 2, z, labels, training)

    assert_agrees(sums, (batch, units), (4, units))


@pytest.mark.parametrize("gain", [None, lax.rsqrt])
@pytest.mark.parametrize(("images", "labels"), [((1, 5, 20), (2, 5, 3)), ((1, 5, 20), (3, 1, 3))])
def test_the_shared_product(gain, images, labels):
    def first_layer(images, labels, kernel, bias):
        return overwritten(lambda x: x @ kernel + bias, (kernel, bias), images, labels, gain)

    assert_agrees(first_layer, images, labels, (20, 7), (7,))


def test_bfloat16_rounds_the_operands_and_sums_in_float32():
    a, b = np.random.default_rng(0).normal(size=(2, 300, 300)).astype(np.float32)
    product = jax.jit(lambda a, b: rewriting.call(lambda: a @ b, bfloat16=True))(a, b)
    rounded = [each.astype(jnp.bfloat16).astype(np.float64) for each in (a, b)]
    np.testing.assert_allclose(product, rounded[0] @ rounded[1], atol=1e-3)
    assert np.abs(product - a @ b).max() > 0.05


@pytest.mark.parametrize(
    "preset",
    ["ff", *(pytest.param(p, marks=pytest.mark.slow) for p in ("ff_fast", "conv", "hinton"))],
)
def test_one_switch_gives_the_same_run_with_no_tricks(preset):
    config = shrunk(preset, epochs=2, optimizer=ff_jax.SGD(0.01), batch_size=8)
    fast, plain = (
        ff_jax.train(config.replace(kernels=kernels), data=arrays(train=43))
        for kernels in ("fast", "plain")
    )
    assert_trees_close(fast.model.params, plain.model.params, atol=1e-4)
    assert fast.result["loss"] == pytest.approx(plain.result["loss"], rel=1e-4)


def test_equal_values_are_computed_once_and_unequal_ones_are_not_merged():
    def repeats(x, kernel):
        return jnp.stack([jnp.tanh(x * factor) @ kernel for factor in (2.0, 2.0, -2.0, 0.0, -0.0)])

    assert_agrees(repeats, (3, 4), (4, 5))
    jaxpr = passes.without_repeats(jax.make_jaxpr(repeats)(np.ones((3, 4)), np.ones((4, 5))))
    assert str(jaxpr).count("dot_general") == 4


@pytest.mark.parametrize("rows", [slice(2), slice(1, 3), slice(0, 4, 2)])
def test_the_gradient_of_some_rows_is_added_in_the_right_place(rows):
    assert_agrees(lambda kernel: kernel.sum(0) ** 2 + kernel[rows].prod(0), (5, 3))


def test_an_optimiser_gives_the_same_values_on_one_row():
    config = shrunk("backprop", optimizer=ff_jax.Adam(0.1, weight_decay=0.5))
    dataset = ff_jax.load_dataset(config, arrays())
    fast, plain = (
        ff_jax.init_state(config.replace(kernels=kernels), dataset) for kernels in ("fast", "plain")
    )
    gradient = jax.tree.map(jnp.cos, fast.params["layer_0"])
    before = fast.params["layer_0"], fast.optimizer_states["layer_0"]
    assert not plain.learner.updates_rows
    assert_trees_close(*(s.learner.update("layer_0", gradient, 3, before) for s in (fast, plain)))
