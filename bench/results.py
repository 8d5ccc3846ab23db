"""Prints what the benchmarks find: figures beside their goals, and rows of Markdown tables."""

from dataclasses import dataclass


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    goal: float
    note: str
    goal_is_floor: bool = False

    def is_met(self) -> bool:
        return self.value >= self.goal if self.goal_is_floor else self.value <= self.goal

    def __str__(self) -> str:
        goal = f"at {'least' if self.goal_is_floor else 'most'} {self.goal:g}"
        verdict = "met" if self.is_met() else "MISSED"
        return (
            f"{self.name:<23}{self.value:>8.1f} {self.unit:<4} {goal:<13} {verdict:<7}{self.note}"
        )


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
