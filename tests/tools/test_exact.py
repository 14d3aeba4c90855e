import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from village.core.errors import Refused
from village.tools.exact import answers
from village.tools.exact.calculator import calculate
from village.tools.schemas.exact import HashDigest, StatsSummary, SubnetInfo, UnitConvert


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("48213 * 977", "47104101"),
        ("0.1 + 0.2", "0.3"),
        ("2**100", "1267650600228229401496703205376"),
        ("2^10 + 1", "1025"),
        ("1.00000000000000000001 * 3", "3.00000000000000000003"),
        ("1/3", "about 0.33333333333333333333 (exactly 1/3)"),
        ("1/3 * 3", "1"),
        ("-7 // 2 + -7 % 2", "-3"),
        ("6 × 7 ÷ 4 =", "10.5"),
        ("007 + 1e3 + 0.05", "1007.05"),
        ("2**-2", "0.25"),
        ("sqrt(2.25)", "1.5"),
        ("sqrt(2)", "about 1.4142135623730950488"),
        ("log10(1000)", "3"),
        ("2 * pi", "about 6.2831853071795864769"),
        ("round(2.5) + round(-1.005, 2)", "1.99"),
        ("max(1, 2) + floor(2.7) + factorial(5)", "124"),
        ("1**9**9", "1"),
        ("floor(1000**(1/3))", "about 10"),
        ("sqrt(2)**2 - 2", "about 0"),
    ],
)
def test_calc_is_exact_or_says_that_it_is_not(expression, answer):
    assert calculate(expression) == answer


@pytest.mark.parametrize(
    ("reason", "expressions"),
    [
        (
            "digits",
            ["9**9**9", "1e999999999", "0.5**-99999", "10**999*10**999", "factorial(10**9)", "exp(10**9)", "2.5**1e9"],
        ),
        ("digits", ["round(1, 10**9)", "1e-99999999999999999999999", "2**(10**900+0.5)"]),
        ("divides by zero", ["1/0", "1%0", "0**-1"]),
        ("no real answer", ["sqrt(-1)", "ln(0)", "(-8)**0.5"]),
        ("comma", ["1,000 + 1", "1,5"]),
        ("not arithmetic", ["__import__('os')", "().__class__", "'a'*9", "x", "1<<99", "True", "2j", "(" * 400, "\0"]),
    ],
)
def test_calc_refuses_plainly(reason, expressions):
    for expression in expressions:
        with pytest.raises(Refused, match=reason):
            calculate(expression)


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*"0129.e+-*/%^(), ", "**", "999", "sqrt(", "exp(", "ln(", "round(", "pi"]), max_size=14)
)
def test_calc_answers_with_a_number_or_refuses(pieces):
    try:
        answer = calculate("".join(pieces))
    except Refused:
        return
    assert answer.removeprefix("about ").lstrip("-")[0].isdigit()


def convert(value, from_unit, to_unit):
    return answers.unit_convert(UnitConvert(value=value, from_unit=from_unit, to_unit=to_unit)).text


@pytest.mark.parametrize(
    ("value", "from_unit", "to_unit", "answer"),
    [
        (1, "mile", "km", "1.609344 km"),
        (100, "degC", "degF", "212 degF"),
        (100, "degrees_celsius", "kelvin", "373.15 kelvin"),
        (36, "km per hour", "m/s", "10 m/s"),
        (-40, "C", "F", "-40 F"),
        (0, "°C", "K", "273.15 K"),
        (2, "GiB", "MB", "2147.483648 MB"),
        (36, "km/h", "m/s", "10 m/s"),
        (1, "m^2", "cm²", "10000 cm²"),
        (0.1, "hours", "minutes", "6 minutes"),
    ],
)
def test_units(value, from_unit, to_unit, answer):
    assert convert(value, from_unit, to_unit) == answer


@pytest.mark.parametrize("unit", ["kg", "wombats", "m**9**9**9", "9**9**9", "m/", "in in in", "degC*m", "nan", "m per"])
def test_a_bad_unit_is_refused(unit):
    with pytest.raises(Refused):
        convert(1, unit, "m")


@pytest.mark.parametrize(
    ("cidr", "expected"),
    [
        ("192.0.2.77/26", ("192.0.2.64/26", "62", "192.0.2.65", "192.0.2.126", "192.0.2.127")),
        ("192.0.2.0/31", ("192.0.2.0/31", "2", "192.0.2.0", "192.0.2.1", None)),
        ("192.0.2.9", ("192.0.2.9/32", "1", "192.0.2.9", "192.0.2.9", None)),
        ("2001:db8::/64", ("2001:db8::/64", str(2**64 - 1), "2001:db8::1", "2001:db8::ffff:ffff:ffff:ffff", None)),
    ],
)
def test_subnets(cidr, expected):
    values = answers.subnet_info(SubnetInfo(cidr=cidr)).values
    assert tuple(map(values.get, ("network", "usable_hosts", "first_host", "last_host", "broadcast"))) == expected


@pytest.mark.parametrize("cidr", ["192.0.2.0/33", "home", "2001:db8::1%say-this/128"])
def test_a_bad_subnet_is_refused(cidr):
    with pytest.raises(Refused):
        answers.subnet_info(SubnetInfo(cidr=cidr))


def test_hashes():
    sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert answers.hash_digest(HashDigest(text="abc")).text == f"sha256 {sha256}"
    assert answers.hash_digest(HashDigest(text="", algorithm="md5")).values == {
        "md5": "d41d8cd98f00b204e9800998ecf8427e"
    }


def test_statistics():
    summary = answers.stats_summary(StatsSummary(numbers=[0.3, 0.1, 0.2])).text
    assert summary == "count 3, sum 0.6, mean 0.2, median 0.2, min 0.1, max 0.3, sample stdev 0.1"
    assert "sample_stdev" not in answers.stats_summary(StatsSummary(numbers=[2**64 + 1])).values


def test_a_prefix_alone_gives_its_size():
    assert answers.subnet_info(SubnetInfo(cidr="/24")).text == "netmask 255.255.255.0, addresses 256, usable hosts 254"


@pytest.mark.parametrize("expression", ["max(1,000, 5)", "min(2,500,7)", "max(1,5, 2)", "round(1,05)"])
def test_a_comma_that_could_be_part_of_a_number_is_refused(expression):
    with pytest.raises(Refused, match="A comma is ambiguous"):
        calculate(expression)


def test_a_comma_that_can_only_part_two_numbers_is_not():
    assert [calculate(expression) for expression in ("max(3,4)", "round(3.14159,2)", "max(100, 200)")] == [
        "4",
        "3.14",
        "200",
    ]


def test_a_percentage_is_not_taken_for_a_remainder():
    with pytest.raises(Refused, match="percentage"):
        calculate("50% + 10")


@pytest.mark.parametrize(
    ("value", "source", "target", "answer"),
    [
        (60, "rpm", "Hz", "1"),
        (1, "kHz", "rpm", "60000"),
        (60, "rpm", "1/min", "60"),
        (360, "deg/s", "Hz", "1"),
        (1, "Hz", "rad/s", "6.283185307"),
        (60, "rpm", "rad/s", "6.283185307"),
        (1, "Hz", "1/min", "60"),
    ],
)
def test_a_turn_a_second_is_one_hertz(value, source, target, answer):
    assert convert(value, source, target).removeprefix("about ").split()[0][:11] == answer


@pytest.mark.parametrize(("source", "target"), [("rad/s", "1/s"), ("MB/s", "Hz"), ("byte", "degree"), ("degree", "%")])
def test_angles_and_bits_are_no_plain_numbers(source, target):
    with pytest.raises(Refused, match="different things"):
        convert(1, source, target)
