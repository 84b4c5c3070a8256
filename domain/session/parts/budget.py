"""What a session has caused to be spent, as its --budget counts that."""

from attrs import Factory, frozen


@frozen
class Cost:
    """Dollars, and what may have cost more than that."""

    dollars: float = 0.0
    # The models that have answered at no price.
    unpriced: tuple[str, ...] = ()
    # Another extension has run agents, whose usage Pi sees only if that reports it.
    has_subagents: bool = False

    def __add__(self, other: "Cost") -> "Cost":
        unpriced = tuple(dict.fromkeys(self.unpriced + other.unpriced))
        return Cost(self.dollars + other.dollars, unpriced, self.has_subagents or other.has_subagents)


@frozen
class Budget:
    # Its own conversation and summaries, and each child's total by the child's id.
    own: Cost = Cost()
    children: dict[str, Cost] = Factory(dict)
    # When a person last set it going again, and its total then, from which the budget counts.
    renewed_at: float = 0.0
    counted_from: float = 0.0
    # When it went over its budget, for as long as it is over.
    exceeded_at: float | None = None
    # For each task of a plan's that is on another machine, the total that it may reach there.
    allowances: dict[str, float] = Factory(dict)

    @property
    def total(self) -> Cost:
        return sum(self.children.values(), self.own)

    @property
    def committed(self) -> float:
        """The dollars that are spent, or that a task which is away may spend."""
        unspent = (most - self.children.get(task, Cost()).dollars for task, most in self.allowances.items())
        return round(self.total.dollars + sum(max(each, 0) for each in unspent), 9)
