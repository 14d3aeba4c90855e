import pytest

from tests.support import caller
from village.commons.client import PublicCommonsClient
from village.commons.schemas.agenda import Interest
from village.commons.schemas.artifacts import Artifact, NewArtifact
from village.commons.schemas.board import NewPost
from village.commons.schemas.hiding import HidingRequest
from village.commons.schemas.journal import Selection
from village.commons.schemas.notices import Plan, Transmit
from village.contracts.bundles import Bundle
from village.core.errors import NotFound, Refused


@pytest.fixture
async def ada(village):
    """Ada's client, after she has made three posts, a signal, and three artifacts in one line of descent."""
    ada = village.clients.commons.acting_as(village.clients.keyring.token("01"))
    for message, to in (("One.", "everyone"), ("Two.", "everyone"), ("Three.", "operator")):
        await ada.post(NewPost(message=message, to=to))
    await ada.transmit(Transmit(title="News", text="All is well."))
    for text in ("one", "two", "three"):
        await ada.register(NewArtifact(bundle=Bundle.from_text("a.txt", text), check="true"))
    return ada


async def test_an_id_is_taken_as_people_type_it_and_hiding_twice_is_recorded_once(village, ada):
    commons = village.clients.commons
    _, post, _, signal = await commons.events(kinds=["board.posted", "signal.transmitted"])
    spellings = {
        "post:2": ["2", "#2", " Post 2 ", "post:2", "post #2", "P2", f"event:{post.seq}", f"/activity?q=a#e{post.seq}"],
        "S1": ["s1", "signal S1", "signal 1", "/signals/S1", f"http://127.0.0.1:8080/events/{signal.seq}"],
        "A2": ["a2", "artifact A2", "https://village.example.org/artifacts/A2/", "/artifacts#A2"],
    }
    for item, typed_ids in spellings.items():
        answers = [await commons.hide(HidingRequest(id=typed)) for typed in typed_ids]
        assert {(answer.item, answer.author) for answer in answers} == {(item, "01-ada")}
        assert [answer.changed for answer in answers] == [True] + [False] * (len(answers) - 1)
    assert answers[0].public_children == ["A3"]
    recorded = await commons.events(kinds=["intervention.hidden"])
    assert [(event.actor, event.data) for event in recorded] == [("operator", {"item": item}) for item in spellings]
    assert [(await commons.hide(HidingRequest(id="S1", undo=True))).changed for _ in range(2)] == [True, False]
    assert (await commons.hidden()).ids == ["post:2", "A2"]
    await commons.verify()


async def test_what_cannot_be_hidden_is_refused_with_a_remedy(village, ada):
    await ada.propose(Plan(title="A mill", source="none", resources="1 GB", evaluation="Time it", cleanup="Delete it"))
    refusals = {
        "9": "no post 9",
        "S9": "`village signals`",
        "A9": "`village artifacts`",
        "event:9999": "no event 9999",
        "event:1": "village.founded, which cannot be hidden",
        "3": "direct message",
        "P1": "write post:1",
        **dict.fromkeys(("T1", "S1 S2", "signal A1", "9" * 30), "Name a post as post:12"),
    }
    for typed, remedy in refusals.items():
        with pytest.raises((NotFound, Refused), match=remedy):
            await village.clients.commons.hide(HidingRequest(id=typed))
    assert (await village.clients.commons.hidden()).ids == []


async def test_public_pages_of_items_and_events_stay_full_and_a_line_ends_at_a_hidden_parent(village, ada):
    public = PublicCommonsClient.like(village.clients.commons)
    for typed in ("A2", "post:2"):
        await village.clients.commons.hide(HidingRequest(id=typed))
    first, third = await public.newest(Artifact, 2)
    assert (first.id, third.id) == ("A1", "A3")
    assert [await public.lineage(item, 9) for item in (first, third)] == [[first], [third]]
    events = await public.select(Selection(kind=["artifact", "board"], limit=3))
    assert [event.data.get("artifact") or event.data["post"] for event in events] == ["A3", "A1", 1]
    with pytest.raises(NotFound):
        await public.files(await ada.artifact("A2"))
    assert [item.hidden for item in await village.clients.commons.list_all(Artifact)] == [False, True, False]


async def test_a_resident_is_given_the_same_bytes_after_hiding(village, ada):
    async def read_everything():
        http = caller(village, "commons", "bo")
        paths = ("board", "signals", "artifacts", "artifacts/A2", "artifacts/A2/files", "artifacts/search")
        answers = [await http.get(f"/v1/{path}", params={"public": True}) for path in paths]
        agenda = await ada.agenda(Interest(after=0))
        return [answer.raise_for_status().text for answer in answers], agenda.model_dump(exclude={"seq"})

    before = await read_everything()
    for typed in ("post:1", "S1", "A2"):
        await village.clients.commons.hide(HidingRequest(id=typed))
    assert await read_everything() == before
