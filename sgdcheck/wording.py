"""Numbers as every output words them."""


def number_text(value: float | None, digits: int = 3) -> str:
    """Such as 0.0123, 4,600 or 3.1e-7."""
    if value is None:
        return "undefined"
    rounded = f"{value:.{digits}g}"
    if 10**digits <= abs(float(rounded)) < 1e6:
        return f"{float(rounded):,.0f}"
    mantissa, _, exponent = rounded.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
