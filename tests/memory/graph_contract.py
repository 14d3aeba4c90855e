"""What the graph must answer, whichever store holds it."""

from tests.memory.test_gateway import get, save
from tests.support import caller, eventually

CLAIM = "The contact list for T1 has 93 people."
LISTS = ("origin", "repeats", "resting", "answers", "about")


async def caught_up(village):
    async def has_all():
        projections = (await village.clients.memory.stats()).projections.values()
        return all(projection.state == "up" and not projection.lag for projection in projections)

    await eventually(has_all)


async def revise(village, who, verb, memory, content=None):
    body = {"content": content} if content else None
    return await caller(village, "memory", who).post(f"/v1/memories/{memory}/{verb}", json=body)


class GraphContract:
    backend: str

    async def related(self, village, who, subject):
        await caught_up(village)
        answer = (await get(village, who, f"/v1/related/{subject}")).json()
        assert answer["backend"] == self.backend
        return {name: [hit["id"] for hit in answer[name]] for name in LISTS if answer[name]}

    async def spread(self, village):
        await save(village, "ada", CLAIM, scope="shared")
        await save(village, "bo", "Ada says our contact list has 93 people.", scope="shared", source_event="M1")
        await save(village, "cy", "There are 93 people on the contact list.", source_event="M2")
        await save(village, "bo", "Because of M2 I will buy stamps.", scope="shared")
        await save(village, "cy", "T1 also needs A2.", scope="shared")

    async def test_where_a_claim_came_from_who_repeated_it_and_what_rests_on_it(self, village):
        await self.spread(village)
        assert await self.related(village, "cy", "M3") == {"origin": ["M1", "M2"]}
        assert await self.related(village, "cy", "m1") == {
            "repeats": ["M2", "M3"],
            "resting": ["M2", "M3", "M4"],
            "about": ["M5"],
        }

    async def test_what_is_known_of_a_task_or_an_artifact(self, village):
        await self.spread(village)
        found = [await self.related(village, "ada", item) for item in ("T1", "A2", "T2")]
        assert found == [{"about": ["M1", "M5"]}, {"about": ["M5"]}, {}]

    async def test_anothers_private_record_is_in_no_answer(self, village):
        await self.spread(village)
        await save(village, "cy", "I built on M3.", scope="shared")
        assert await self.related(village, "bo", "M2") == {"origin": ["M1"], "resting": ["M4"]}
        assert (await self.related(village, "operator", "M2"))["resting"] == ["M3", "M4", "M6"]
        assert (await get(village, "bo", "/v1/related/M3")).status_code == 404

    async def test_what_has_expired_or_is_withdrawn_shows_no_text(self, village):
        await self.spread(village)
        await save(village, "ada", "T1 is late.", scope="shared", expires_at="2000-01-01T00:00:00")
        await revise(village, "cy", "dispute", "M2", "I doubt it.")
        await revise(village, "ada", "withdraw", "M1")
        assert await self.related(village, "bo", "T1") == {"about": ["M5"]}
        assert await self.related(village, "bo", "M2") == {"origin": ["M1"], "resting": ["M4"], "answers": ["M7"]}
        assert CLAIM not in (await get(village, "bo", "/v1/related/M2")).text
