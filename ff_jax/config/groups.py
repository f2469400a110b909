"""When an override swaps the rule, drops the optimisers and stages that were for the old one."""

import fnmatch
from collections.abc import Collection, Iterator

from ff_jax.config import sections
from ff_jax.config.sections import Tree


def fit_to_rule(tree: Tree, overrides: Collection[str]) -> Iterator[str]:
    """Changes `tree`, and says how. What an override set stays, to be refused if it is unfit."""
    if not {"rule", "rule.readout"} & {path.removesuffix(".type") for path in overrides}:
        return
    overridden = {".".join(path.split(".")[:2]) for path in overrides}
    # Stages that are about to be dropped must not hold `epochs` to their length.
    config = sections.from_tree(tree | {"epochs": 10**8, "stage_epochs": ()})
    rule, name = config.rule, type(config.rule).__name__
    if config.model.normalization == "auto" and {"rule", "rule.type"} & overridden:
        yield f"model.normalization is unset, so it is {name}'s usual {rule.usual_normalization}."
    if (own := rule.own_groups()) is None:
        return
    layers = [f"layer_{i}" for i in range(len(config.model.outline()))]
    groups = [*layers, *own, *["readout"] * bool(rule.readout)]
    for group in config.group_optimizers:
        if (
            group not in groups
            and not {"group_optimizers", f"group_optimizers.{group}"} & overridden
        ):
            del tree["group_optimizers"][group]
            yield f"{name} has no group {group}, so group_optimizers.{group} is dropped."
    matches = [fnmatch.filter(groups, pattern) for stage in config.stages for pattern in stage]
    do_fit = all(matches) and {group for each in matches for group in each} == set(groups)
    if config.stages and not do_fit and "stages" not in overridden:
        for field in {"stages", "stage_epochs"} - overridden:
            tree[field] = ()
        yield (
            f"stages={config.stages} is dropped, as it does not fit {name}'s groups: "
            f"{', '.join(groups)} train together."
        )
