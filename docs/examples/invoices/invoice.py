"""The schema. The model is asked again if its answer does not fit, or does not add up."""

from decimal import Decimal
from typing import Self

from pydantic import BaseModel, model_validator


class Line(BaseModel):
    description: str
    amount: Decimal


class Invoice(BaseModel):
    vendor: str
    lines: list[Line]
    total: Decimal

    @model_validator(mode="after")
    def adds_up(self) -> Self:
        if sum(line.amount for line in self.lines) != self.total:
            raise ValueError("the lines do not add up to the total")
        return self
