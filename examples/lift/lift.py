"""A lift, and passengers who arrive at random floors with random destinations.

Run it with `duapl run lift.mas --allow-command --watch`. The edit `add(person, 1, Floor)` adds
a passenger.
"""

from typing import Literal

from duapl import Drawing, Refused, Term, Value, World, action


class Lift(World):
    def start(self) -> None:
        self.floor_count = int(self.parameters.get("floors", 6))
        self.remaining_arrivals = int(self.parameters.get("people", 8))
        if self.floor_count < 2:
            raise Refused("the parameter `floors` must be at least 2")
        self.floor = self.delivered_count = 0
        self.queues: list[list[int]] = [[] for _ in range(self.floor_count)]
        self.destinations: list[int] = []

    @action
    def move(self, agent: str, direction: Literal["up", "down"]) -> int:
        """Move one floor in `direction`, and return the new floor."""
        floor = self.floor + (1 if direction == "up" else -1)
        if not 0 <= floor < self.floor_count:
            raise Refused("the shaft ends here")
        self.floor = floor
        return floor

    @action
    def open(self, agent: str) -> list[int]:
        """Unload and load passengers, and return the destinations of those who board."""
        self.delivered_count += self.destinations.count(self.floor)
        boarding, self.queues[self.floor] = self.queues[self.floor], []
        self.destinations = [floor for floor in self.destinations if floor != self.floor] + boarding
        return boarding

    def tick(self, round: int) -> bool:
        if self.remaining_arrivals > 0 and self.random.random() < 0.1:
            self.remaining_arrivals -= 1
            self.add_passenger(self.random.randrange(self.floor_count))
        return self.remaining_arrivals > 0

    def edit(self, edit: Value) -> None:
        arguments = edit.args if isinstance(edit, Term) and edit.name == "add" else ()
        floor = arguments[2] if len(arguments) == 3 and arguments[0] == "person" else None
        if not (isinstance(floor, int) and 0 <= floor < self.floor_count):
            raise Refused("the only edit is `add(person, 1, Floor)`")
        self.add_passenger(floor)

    def add_passenger(self, floor: int) -> None:
        destination = self.random.choice(
            [candidate for candidate in range(self.floor_count) if candidate != floor]
        )
        self.queues[floor].append(destination)
        self.raise_event(Term("called", floor))

    def state(self) -> object:
        waiting_count = sum(map(len, self.queues))
        return {
            "delivered": self.delivered_count,
            "riding": len(self.destinations),
            "waiting": waiting_count,
        }

    def draw(self) -> Drawing:
        drawing = Drawing(
            6, self.floor_count, y_upwards=True, notes=[f"{self.delivered_count} delivered"]
        )
        drawing.offer("person", "i", "green")
        drawing.put(
            0, self.floor, "car", "H", "blue", label=f"riders for {sorted(self.destinations)}"
        )
        for floor, queue in enumerate(self.queues):
            for column in range(1, min(len(queue) + 1, drawing.width)):
                drawing.put(column, floor, "person", "i", "green")
        return drawing


Lift().run()
