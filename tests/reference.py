"""The maths again in float64 NumPy, with gradients derived by hand. It imports nothing of ours."""

import numpy as np


def sigmoid(z):
    return np.exp(-np.logaddexp(0, -z))


def softmax(z):
    return np.exp(z - np.logaddexp.reduce(z, axis=-1, keepdims=True))


# Each function and its derivative.
ACTIVATIONS = {
    "identity": (lambda z: z, np.ones_like),
    "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
    "leaky_relu": (lambda z: np.where(z > 0, z, 0.01 * z), lambda z: np.where(z > 0, 1, 0.01)),
    "elu": (
        lambda z: np.where(z > 0, z, 0.1 * np.expm1(z)),
        lambda z: np.where(z > 0, 1, 0.1 * np.exp(z)),
    ),
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * sigmoid(-z)),
    "tanh": (np.tanh, lambda z: np.cosh(z) ** -2),
}


def as_float64(params):
    if isinstance(params, dict):
        return {name: as_float64(child) for name, child in params.items()}
    return np.array(params, np.float64)


def unit_rms(x):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-12)


def write_label(x, labels, classes, on, off):
    labelled = x.copy()
    labelled[:, :classes] = off
    labelled[np.arange(len(x)), labels] = on
    return labelled


def climb(params, x):
    """Yields each Forward-Forward layer's name, input and activities."""
    for name in sorted(name for name in params if name.startswith("layer")):
        h = np.maximum(x @ params[name]["kernel"] + params[name]["bias"], 0)
        yield name, x, h
        x = unit_rms(h)


def forward_forward(params, positive, negative, threshold):
    """The mean loss, summed over layers, and its gradients, by two plain passes."""
    loss, gradients = 0, {name: {"kernel": 0, "bias": 0} for name in params}
    for sign, inputs in ((-1, positive), (1, negative)):
        for name, x, h in climb(params, inputs):
            margin = sign * ((h**2).mean(1) - threshold)
            loss += np.logaddexp(0, margin).mean()
            delta = sign * sigmoid(margin)[:, None] * 2 * h / h.size
            gradients[name]["kernel"] += x.T @ delta
            gradients[name]["bias"] += delta.sum(0)
    return loss, gradients


def backprop(params, x, targets, activations, objective):
    """The mean loss and its gradients. `activations` ends with the output's."""
    names = sorted(params)  # layer_0, layer_1, ..., output
    inputs, sums = [], []
    for name, activation in zip(names, activations, strict=True):
        inputs.append(x)
        sums.append(x @ params[name]["kernel"] + params[name].get("bias", 0))
        x = ACTIVATIONS[activation][0](sums[-1])
    if objective == "squared_error":
        loss, delta = 0.5 * (x - targets) ** 2, x - targets
    elif activations[-1] == "sigmoid":
        loss = -targets * np.log(x) - (1 - targets) * np.log(1 - x)
        delta = (x - targets) / (x * (1 - x))
    else:
        loss, delta = -targets * np.log(softmax(x)), softmax(x) - targets
    delta, gradients = delta / len(x), {}
    for i, name in reversed(list(enumerate(names))):
        delta = delta * ACTIVATIONS[activations[i]][1](sums[i])
        both = {"kernel": inputs[i].T @ delta, "bias": delta.sum(0)}
        gradients[name] = {key: both[key] for key in params[name]}
        delta = delta @ params[name]["kernel"].T
    return loss.sum() / len(x), gradients


class Adam:
    """Kingma and Ba's Algorithm 1, with its default constants."""

    def __init__(self, rate):
        self.rate, self.steps, self.moments = rate, 0, {}

    def update(self, params, gradients):
        self.steps += 1
        for group, weights in params.items():
            for name, array in weights.items():
                gradient = gradients[group][name]
                m, v = self.moments.get((group, name), (0, 0))
                m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
                self.moments[group, name] = m, v
                m, v = m / (1 - 0.9**self.steps), v / (1 - 0.999**self.steps)
                array -= self.rate * m / (np.sqrt(v) + 1e-8)


def hinton_signals(params, means, positive, negative, neutral, labels):
    """One batch of the released recipe, as its ascent signals. Returns them and the new means."""
    ascent, new_means = {}, {}
    layers = zip(climb(params, unit_rms(positive)), climb(params, unit_rms(negative)), strict=True)
    for (name, x_good, good), (_, x_bad, bad) in layers:
        width = good.shape[1]
        mean = new_means[name] = 0.9 * means[name] + 0.1 * good.mean(0)
        up = (1 - sigmoid((good**2).sum(1) - width))[:, None] * good + 0.03 * (mean.mean() - mean)
        down = -sigmoid((bad**2).sum(1) - width)[:, None] * bad
        ascent[name] = {
            "kernel": (x_good.T @ up + x_bad.T @ down) / len(good),
            "bias": (up + down).mean(0),
        }
    features = np.hstack([unit_rms(h) for *_, h in climb(params, unit_rms(neutral))][1:])
    probabilities = softmax(features @ params["readout"]["kernel"])
    errors = np.eye(probabilities.shape[1])[labels] - probabilities
    ascent["readout"] = {"kernel": features.T @ errors / len(labels)}
    return ascent, new_means


def cross_entropy(logits, labels):
    return -np.log(softmax(logits)[np.arange(len(labels)), labels]).mean()


def local_losses(params, x, labels):
    """All-label contrast, one class at a time, or Mono-Forward if the layers have heads."""
    for name in sorted(params):
        weights = params[name]
        z = x @ weights["kernel"] + weights["bias"]
        x = np.maximum(z, 0)
        if "head" in weights:
            yield name, cross_entropy(x @ weights["head"], labels)
        else:
            goodness = [(np.maximum(z + 3.2 * row, 0) ** 2).mean(1) for row in weights["labels"]]
            yield name, cross_entropy(8 * np.transpose(goodness), labels)
            x = unit_rms(x - x.mean(1, keepdims=True))


def recurrent_states(params, x, codes, iterations):
    """Yields, for each iteration, every layer's two inputs, its new activity and its state."""
    names = sorted(params)
    states = [h for *_, h in climb(params, unit_rms(x))]
    for _ in range(iterations):
        chain, layers = [unit_rms(s) for s in (x, *states, codes)], []
        for i, weights in enumerate(params[name] for name in names):
            z = chain[i] @ weights["kernel"] + chain[i + 2] @ weights["top_down"]["kernel"]
            fresh = np.maximum(z + weights["bias"], 0)
            layers.append((chain[i], chain[i + 2], fresh, 0.3 * states[i] + 0.7 * fresh))
        states = [layer[-1] for layer in layers]
        yield dict(zip(names, layers, strict=True))


def softplus(z):
    return np.logaddexp(0, z)


def _halves(z):
    return np.split(z, 2, axis=-1)


# The activations of `jax.nn`, from their papers' formulas. Those above keep their own constants.
MORE_ACTIVATIONS = {
    "celu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "gelu": lambda z: z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))),
    "glu": lambda z: _halves(z)[0] * sigmoid(_halves(z)[1]),
    "hard_sigmoid": lambda z: np.clip(z / 6 + 0.5, 0, 1),
    "hard_silu": lambda z: z * np.clip(z / 6 + 0.5, 0, 1),
    "hard_swish": lambda z: z * np.clip(z / 6 + 0.5, 0, 1),
    "hard_tanh": lambda z: np.clip(z, -1, 1),
    "log_sigmoid": lambda z: -softplus(-z),
    "log_softmax": lambda z: np.log(softmax(z)),
    "mish": lambda z: z * np.tanh(softplus(z)),
    "relu6": lambda z: np.clip(z, 0, 6),
    "selu": lambda z: 1.0507009873554805 * np.where(z > 0, z, 1.6732632423543772 * np.expm1(z)),
    "silu": lambda z: z * sigmoid(z),
    "soft_sign": lambda z: z / (1 + np.abs(z)),
    "softmax": softmax,
    "softplus": softplus,
    "sparse_plus": lambda z: np.where(z > 1, z, np.maximum(z + 1, 0) ** 2 / 4),
    "sparse_sigmoid": lambda z: np.clip((z + 1) / 2, 0, 1),
    "squareplus": lambda z: (z + np.sqrt(z**2 + 4)) / 2,
    "standardize": lambda z: standardize(z, -1, 1e-5),
    "swish": lambda z: z * sigmoid(z),
}


def standardize(z, axes, epsilon):
    return (z - z.mean(axes, keepdims=True)) / np.sqrt(z.var(axes, keepdims=True) + epsilon)
