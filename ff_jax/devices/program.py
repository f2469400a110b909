"""Reads what a GPU would launch from XLA's optimised program."""

import re

from ff_jax.training.step import UPDATE_SCOPE

_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}


class Program:
    def __init__(self, text: str) -> None:
        self.text = text
        found = re.findall(r"^(?:ENTRY )?(%\S+) .*\{\n((?:  .*\n)*)\}", text, re.MULTILINE)
        fused = set(re.findall(r" fusion\(.* calls=(%[\w.-]+)", text))
        self._lines = {name: body.splitlines() for name, body in found if name not in fused}
        self._updating = {name for name, body in found if f"/{UPDATE_SCOPE}/" in body}

    def step(self) -> list[str]:
        """Each launch of one step. An epoch's short last step has more, as it fetches its data."""
        steps = [name for name, lines in self._lines.items() if any(map(self._updates, lines))]
        return min(map(self._launches, steps), key=len)

    def _updates(self, line: str) -> bool:
        return " fusion(" in line and not self._updating.isdisjoint(_called(line, "calls"))

    def _launches(self, computation: str) -> list[str]:
        launches = []
        for line in self._lines[computation]:
            operation = re.findall(r" ([a-z-]+)\(", line)[0]
            if operation == "while" and (trips := re.findall(r'trip_count":\{"n":"(\d+)', line)):
                launches += int(trips[0]) * self._launches(*_called(line, "body"))
            elif operation == "call":
                launches += self._launches(*_called(line, "to_apply"))
            elif operation not in _FREE:
                launches.append(line.strip())
        return launches


def _called(line: str, attribute: str) -> list[str]:
    return re.findall(rf"\b{attribute}=(%[\w.-]+)", line)
