"""How far a result is known to be the card's."""

from typing import Literal, NamedTuple, get_args

#: From the strongest down. A guess carries a measured rule over to a case that was not measured.
Grade = Literal["measured", "published", "guessed", "assumed"]
GRADES: tuple[Grade, ...] = get_args(Grade)


class Ground(NamedTuple):
    """One of the rules that a result rests on."""

    grade: Grade
    #: Such as "the order of its sums".
    rule: str


def weakest(*grades: Grade) -> Grade:
    return max(grades, key=GRADES.index)
