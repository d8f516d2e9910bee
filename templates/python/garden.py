"""A row of flower beds that dry out. duapl supplies the module `duapl` when it runs this file."""

from duapl import Drawing, Refused, Term, World, action


class Garden(World):
    def start(self) -> None:
        self.dry = [False] * int(self.parameters["beds"])

    @action
    def water(self, agent: str, bed: int) -> None:
        if not (0 <= bed < len(self.dry) and self.dry[bed]):
            raise Refused(f"there is no dry bed {bed}")
        self.dry[bed] = False

    def tick(self, round: int) -> bool:
        if round % 10 == 0 and round <= 50:
            bed = self.random.randrange(len(self.dry))
            self.dry[bed] = True
            self.raise_event(Term("dry", bed))
        return round < 50  # The run goes on until the summer is over.

    def draw(self) -> Drawing:
        drawing = Drawing(len(self.dry), 1)
        for bed, is_dry in enumerate(self.dry):
            if is_dry:
                drawing.put(bed, 0, "dry", "_", "orange")
            else:
                drawing.put(bed, 0, "flower", "*", "pink")
        return drawing


Garden().run()
