import numpy as np


def best(scores, allowed):
    return int(np.argmax(np.where(allowed, scores, np.NINF)))


def total(scores):
    return float(np.sum(scores))
