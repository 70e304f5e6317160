"""What streamfold's other packages use of `schema`, beside its public names."""

from ._positions import Branch

__all__ = ["Branch"]
