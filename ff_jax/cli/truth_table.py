"""What a model makes of XOR's four examples."""

from ff_jax.runs.api import Run, load_dataset


def truth_table(run: Run) -> str:
    inputs, targets = load_dataset(run.config).test
    outputs = run.model.scores(inputs)[:, -1]
    lines = [
        f"{pair[0]:.0f} xor {pair[1]:.0f} = {target}: output {output:7.4f}"
        for pair, target, output in zip(inputs, targets, outputs, strict=True)
    ]
    return "\n".join([*lines, f"Rounded predictions: {run.model.predict(inputs).tolist()}"])
