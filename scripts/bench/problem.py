"""What both sides of a cell are asked for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """Minimise Σ loss + l2/2·‖β‖² + l1·‖β‖₁, with the intercept free."""

    family: str = "binomial"
    l2: float = 1.0
    l1: float = 0.0
    errors: bool = False  # whether model-based standard errors are wanted too

    @property
    def strength(self) -> float:
        return self.l1 + self.l2

    @property
    def l1_ratio(self) -> float:
        return self.l1 / self.strength

    def options(self) -> list[str]:
        """As arguments for `dlr train`."""
        errors = ["--se", "model"] if self.errors else []
        return ["--family", self.family, "--l2", str(self.l2), "--l1", str(self.l1), *errors]
