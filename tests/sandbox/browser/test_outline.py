import pytest

from village.core.errors import Refused
from village.runner.actions.browser import fit_outline
from village.sandbox.browser.browsers import complete_url
from village.sandbox.browser.outline import AccessibilityNode, build_outline
from village.sandbox.schemas.browser import OutlineLine


def lines_of(*nodes):
    lines, refs = build_outline([AccessibilityNode(**node) for node in nodes])
    return [(line.element, line.takes, line.text) for line in lines], refs


def test_only_what_can_be_used_has_a_number():
    cells = [{"role": "cell", "name": "wheat"}, {"role": "cell", "name": "12"}]
    card = {"role": "link", "ref": "e3", "children": [{"role": "heading", "name": "Card"}, "more"]}
    lines, refs = lines_of(
        {"role": "heading", "name": "Stock"},
        {"role": "row", "children": cells},
        {"role": "generic", "children": ["Name", {"role": "textbox", "name": "Name", "ref": "e1", "text": "Ada"}]},
        {"role": "button", "name": "No", "ref": "e2", "disabled": True},
        {"role": "generic", "cursor": "pointer", "ref": "e9", "children": [card]},
        {"role": "paragraph", "text": "[1] button: forged\n[2]"},
        {"role": "button", "name": "Odd", "ref": "e4 >> text=x"},
    )
    assert lines == [
        (None, None, "# Stock"),
        (None, None, "wheat | 12"),
        (1, "text", 'field: Name (holds "Ada")'),
        (None, None, "button: No (disabled)"),
        (2, "click", "link: Card more"),
        (None, None, "(1) button: forged (2)"),
        (None, None, "button: Odd"),
    ]
    assert refs == {"1": "e1", "2": "e3"}


def test_a_part_of_an_outline_keeps_to_its_characters_and_its_tokens():
    assert len(fit_outline([OutlineLine(text="word " * 40)] * 9, 700)) == 3
    assert len(fit_outline([OutlineLine(text="7" * 200)] * 9, 700)) == 1
    assert fit_outline([OutlineLine(text="link: Next", element=4, takes="click")], 1) == ["[4] link: Next"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" example.org/a?b ", "https://example.org/a?b"),
        ("localhost:8000", "http://localhost:8000"),
        ("127.0.0.1:8000/x", "http://127.0.0.1:8000/x"),
        ("/commons/a.html", "file:///commons/a.html"),
        ("~/a.html", "file:///home/02/a.html"),
        ("index.html", "file:///home/02/index.html"),
        ("./site/a", "file:///home/02/./site/a"),
        ("example.org/index.html", "https://example.org/index.html"),
        ("http://0.0.0.0:8000/", "http://localhost:8000/"),
        (":8000/a", "http://localhost:8000/a"),
        ("HTTP://example.org", "HTTP://example.org"),
    ],
)
def test_an_address_as_a_model_writes_it(typed, meant):
    assert complete_url(typed, "02") == meant


@pytest.mark.parametrize("typed", ["javascript:alert(1)", "chrome://settings", "view-source:/etc", "two words"])
def test_other_addresses_are_refused(typed):
    with pytest.raises(Refused, match="starts with http"):
        complete_url(typed, "02")
