"""The Library with the real embedding model, which it downloads."""

import pytest

from tests.tools.shelf import Shelf, pdf

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]


async def test_notes_and_pages_are_found_by_their_meaning(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.put({"a.md": "# Seen\nA heron stood in the river.\n# Costs\nThe invoice is overdue.", "b.md": "Egrets fish."})
    shelf.put({"book.pdf": pdf("Tighten the wheel nuts.", "Knead the dough and let it rise.")}, shelf.documents)
    async with shelf.open(VILLAGE_LIBRARY_SEMANTIC=True):
        assert (await shelf.do("index"))["embedded"] == 3
        for query, link in (("unpaid bill", "a.md#Costs"), ("baking bread", "@documents/book.pdf#page=2")):
            assert ((await shelf.links(query))[0], await shelf.links(query, by="words")) == (link, [])
        assert (await shelf.do("related", path="b"))["alike"] == ["a.md"]
