"""Where the pickles of 0.2.0 look for `Subset`."""

from .._subset import Subset as Subset
