"""The page for one run, finished or not."""

from matplotlib.figure import Figure

from ff_jax.config import compare
from ff_jax.data.dataset import Dataset
from ff_jax.data.prepare import load_dataset
from ff_jax.data.readers.npz import Arrays
from ff_jax.errors import InputError
from ff_jax.part import walk
from ff_jax.plots import curves, predictions, weights
from ff_jax.report.page import Page
from ff_jax.rules.parts.labels import FirstPixels
from ff_jax.runs.arrays import by_name
from ff_jax.runs.folder import RunFolder
from ff_jax.runs.model import Model, load
from ff_jax.runs.model_file import EditedPart
from ff_jax.training.metrics import describe

_MOST_EXAMPLES = 20_000


def fill(page: Page, folder: RunFolder, data: Arrays | None) -> list[str]:
    """Returns the reason for anything that had to be left out."""
    rows, config, record = folder.rows(), folder.read("config"), folder.read("provenance")
    state = {"finished": "Finished", "failed": "Diverged", "pending": "Unfinished"}[folder.status]
    page.text(f"{state}: {describe(rows[-1]) if rows else 'no epoch yet'}.")
    sizes = ", ".join(f"{count:,} {split}" for split, count in record["examples"].items())
    page.text(
        " ".join([f"{record['parameters']:,} parameters; {sizes} examples.", *record["notes"]])
    )
    if rows:
        page.figure("curves", "Learning curves", "Loss and held-out error.", curves.curves(rows))
        caption = "What each layer's own scores would give."
        page.figure("layer_errors", "Error per layer", caption, curves.layer_errors(rows))
        caption = "The mean for positive and for negative examples."
        page.figure(
            "goodness_curves", "Goodness in training", caption, curves.goodness_curves(rows)
        )
    omissions = []
    try:
        model = load(folder.path)
        _add_filters(page, model)
        dataset = load_dataset(model.config.data, data)
        if dataset.checksum != record["data_checksum"]:
            raise InputError(dataset.why_changed(model.task))
        _add_predictions(page, model, dataset)
    except EditedPart:
        raise
    except InputError as error:
        omissions.append(f"Figures that need the model and its data are left out. {error}")
        page.text(omissions[0])
    page.table(
        "Config", ["Field", "Value"], [(k, str(v)) for k, v in compare.fields(config).items()]
    )
    return omissions


def _add_filters(page: Page, model: Model) -> None:
    task = model.task
    if not (found := weights.input_kernel(by_name(model.params.get("layer_0")), task)):
        return
    name, kernel = found
    caption = f"The units of largest norm in layer_0/{name}."
    if kernel.ndim == 4:
        figure = weights.conv_filters(kernel)
    else:
        has_label = any(isinstance(part, FirstPixels) for part in walk(model.config))
        figure = weights.filters(kernel, task, task.outputs * has_label)
        caption += " The label's pixels are blanked." * has_label
    page.figure("filters", "First-layer filters", caption, figure)


def _add_predictions(page: Page, model: Model, dataset: Dataset) -> None:
    task, stride = model.task, -(-dataset.sizes["test"] // _MOST_EXAMPLES)
    test = dataset.test.take(slice(None, None, stride))
    scores = model.scores(test.inputs)
    basis = f"On {len(scores):,} test examples, after {model.epochs_trained:.5g} epochs."
    if task.classes and (layer_scores := model.layer_scores(test.inputs)):
        figure: Figure | None = predictions.goodness(layer_scores, test.targets)
        page.figure("goodness", "Positive against negative goodness", basis, figure)
        figure = predictions.margins(layer_scores, test.targets)
        page.figure("margins", "Margin per example", "Left of zero is a mistake.", figure)
    if task.classes:
        figure = predictions.confusion(scores, test.targets, task)
        page.figure("confusion", "Confusion matrix", basis, figure)
        figure = predictions.mistakes(scores, test, task)
        page.figure("mistakes", "Most confident mistakes", "True class → predicted class.", figure)
    else:
        page.figure(
            "fit", "Predicted against true", basis, predictions.fit(scores, test.targets, task)
        )
    if (
        task.input_shape == (2,)
        and task.encoder.input_type == "float32"
        and not task.encoder.categories
    ):
        figure = predictions.decision_surface(model.scores, test, task)
        page.figure("decision_surface", "Decision surface", basis, figure)
