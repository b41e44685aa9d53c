import pytest

from mechanobio.core.units import Unit


@pytest.mark.parametrize(
    ("written", "unit", "expected"),
    [
        ("10 cm", "mm", 100),
        ("3mm", "mm", 3),
        (" 3\N{NO-BREAK SPACE}mm ", "mm", 3),
        ("1 inch", "mm", 25.4),
        ("500 \N{MICRO SIGN}m", "mm", 0.5),
        ("\N{MINUS SIGN}2 mm", "mm", -2),
        ("550 kPa", "MPa", 0.55),
        ("5.5E+5 Pa", "MPa", 0.55),
        ("0.55 N/mm^2", "MPa", 0.55),
        ("0.55 N/mm²", "MPa", 0.55),
        *((f"50 {unit}", "mm^3", 50_000) for unit in ("mL", "ml", "cc", "cm3", "cm^3", "cm³")),
        ("168 hour", "day", 7),
        ("2 weeks", "day", 14),
        *(
            (f"0.5{unit}", "/ day", 0.5)
            for unit in ("/day", " / d", " 1/day", " per day", " day^-1")
        ),
        ("1 / hour", "/ day", 24),
        (0.04, "", 0.04),
        ("4 %", "", 0.04),
    ],
)
def test_quantities_convert_exactly(written, unit, expected):
    assert Unit(unit).convert(written) == expected


@pytest.mark.parametrize(
    ("written", "unit", "cause"),
    [
        (3, "mm", 'needs a unit: write a quantity such as "3 mm"'),
        ("3 kg", "mm", "does not convert to mm"),
        ("3 furlongz", "mm", "not a known unit"),
        ("0,55 MPa", "MPa", "comma"),
        ("1,000 mm", "mm", "comma"),
        ("1 000 mm", "mm", "not a known unit"),
        ("mm", "mm", "expected a quantity"),
        ("nan mm", "mm", "expected a quantity"),
        (float("inf"), "", "expected a number"),
        ("1e999 mm", "mm", "too large"),
        ("1 mm**9**9**9", "mm", "not a known unit"),
        ("3 mm)", "mm", "not a known unit"),
        ("1.1 mm", "", "is a unit, but this is a number"),
        (True, "", "expected a number"),
    ],
)
def test_bad_quantities_say_why(written, unit, cause):
    with pytest.raises(ValueError, match=cause):
        Unit(unit).convert(written)


@pytest.mark.parametrize(
    ("written", "unit"), [("37 °C", "K"), ("98.6 degF", "degC"), ("6283 rad/s", "Hz")]
)
def test_a_unit_that_is_no_plain_multiple_is_refused(written, unit):
    with pytest.raises(ValueError, match="no multiple"):
        Unit(unit).convert(written)
