"""When an override swaps the rule, drops the optimisers and stages that were for the old one."""

import fnmatch

from ff_jax.config.schema import Config


def fitted_to_rule(config: Config, overridden: set[str]) -> Config:
    """What the user has set by an override stays, to be refused if it does not fit."""
    rule = config.rule
    if (own := rule.own_groups()) is None:
        return config
    layers = [f"layer_{i}" for i in range(len(config.model.outline()))]
    groups, name = [*layers, *own, *["readout"] * bool(rule.readout)], type(rule).__name__
    kept, notes = dict(config.group_optimizers), list(config.notes)
    for group in config.group_optimizers:
        if group not in groups and f"group_optimizers.{group}" not in overridden:
            del kept[group]
            notes.append(f"{name} has no group {group}, so group_optimizers.{group} is dropped.")
    patterns = [pattern for stage in config.stages for pattern in stage]
    matches = [fnmatch.filter(groups, pattern) for pattern in patterns]
    do_fit = all(matches) and {group for each in matches for group in each} == set(groups)
    if patterns and not do_fit and "stages" not in overridden:
        notes.append(f"{name} has other groups than the stages name, so all train together.")
        config = config.replace(stages=(), stage_epochs=())
    return config.replace(group_optimizers=kept, notes=tuple(notes))
