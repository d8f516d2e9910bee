"""An environment with a trivial action, so that the benchmark measures only protocol overhead."""

from duapl import World, action


class Counter(World):
    total = 0

    @action
    def add(self, agent: str, amount: int) -> int:
        self.total += amount
        return self.total


Counter().run()
