"""Exact numbers: reading them, bounding them and writing them."""

from decimal import Context, Decimal
from fractions import Fraction

from village.core.errors import Refused

MAX_DIGITS = 1000
MAX_BITS = (10**MAX_DIGITS).bit_length()
SHOWN_DIGITS = 20
_SHORT_FRACTION = 10**12


def too_large() -> Refused:
    return Refused(f"That needs a number of more than {MAX_DIGITS} digits. Try smaller numbers.")


def bounded(number: Fraction) -> Fraction:
    if size(number) > MAX_BITS:
        raise too_large()
    return number


def size(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def exact(written: str | float | Decimal) -> Fraction:
    """The number as it was written: 0.1 is a tenth."""
    number = Decimal(str(written), Context(traps=[]))
    if not number.is_finite() or abs(number.adjusted()) > MAX_DIGITS:
        raise too_large()
    return bounded(Fraction(number))


def to_decimal(number: Fraction, digits: int) -> Decimal:
    return Context(prec=digits).divide(Decimal(number.numerator), Decimal(number.denominator))


def written(number: Fraction, *, is_exact: bool = True) -> str:
    """All of its digits if they end. If not, or if it was rounded on the way, it says so."""
    if is_exact and Fraction(whole := to_decimal(number, MAX_BITS + MAX_DIGITS)) == number:
        return format(whole, "f")
    rounded = to_decimal(number, SHOWN_DIGITS).normalize()
    text = f"about {rounded:{'f' if abs(rounded.adjusted()) < SHOWN_DIGITS else 'e'}}"
    return f"{text} (exactly {number})" if is_exact and size(number) < _SHORT_FRACTION.bit_length() else text
