"""What both sides of a cell are asked for."""

from dataclasses import dataclass

HASH_BITS = 16
CROSSED_BINS = 8


@dataclass(frozen=True)
class Problem:
    """Minimise Σ loss + l2/2·‖β‖² + l1·‖β‖₁, with the intercept free."""

    family: str = "binomial"
    l2: float = 1.0
    l1: float = 0.0
    errors: bool = False  # whether model-based standard errors are wanted too
    link: str | None = None  # where dlr's default is not the peers'
    binned: bool = True  # numbers get quantile bins, or are used as they are
    hashed: str | None = None  # a text column that gets buckets instead of levels
    crosses: tuple[tuple[str, str], ...] = ()  # a text column with another, or with a number

    @property
    def strength(self) -> float:
        return self.l1 + self.l2

    @property
    def l1_ratio(self) -> float:
        return self.l1 / self.strength

    def options(self) -> list[str]:
        """As arguments for `dlr train`."""
        options = ["--family", self.family, "--l2", str(self.l2), "--l1", str(self.l1)]
        if self.errors:
            options += ["--se", "model"]
        if self.link:
            options += ["--link", self.link]
        if not self.binned:
            options += ["--binning", "none", "--no-standardize"]
        terms = ["*", *([f"hash({self.hashed}, bits={HASH_BITS})"] if self.hashed else [])]
        for text, other in self.crosses:
            part = f"bin({other}, {CROSSED_BINS})" if other.startswith("x") else other
            terms.append(f"cross({text}, {part})")
        return [*options, *(f"--feature={term}" for term in terms)]
