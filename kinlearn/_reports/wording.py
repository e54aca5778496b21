"""Putting figures into words."""

import math

from scipy.special import expit

CAVEAT = "This is resemblance, at even odds beforehand. It is no evidence of parentage."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent_chance(log_odds: float) -> str:
    percent = round(100 * expit(log_odds))
    return {0: "under 1%", 100: "over 99%"}.get(percent, f"{percent}%")


def in_100(share: float) -> str:
    if math.isnan(share):
        return "not measured"
    count = round(100 * share)
    return {0: "fewer than 1 in 100", 100: "more than 99 in 100"}.get(count, f"{count} in 100")
