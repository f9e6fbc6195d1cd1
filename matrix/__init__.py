"""Run repros on pinned wheels, and find the release that broke or fixed them."""

__version__ = "0.3.0"
