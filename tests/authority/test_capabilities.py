import pytest

from tests.support import caller, offered, outcomes


def ruling(operation, resident, capability, reason="for the test"):
    return {
        "action": "authority_operation",
        "operation": operation,
        "resident": resident,
        "capability": capability,
        "reason": reason,
    }


async def rule(village, ruler, resident, capability, granted=True, reason="why not", **headers):
    body = {"resident": resident, "capability": capability, "granted": granted, "reason": reason}
    return await caller(village, "authority", ruler).post("/v1/rulings", json=body, headers=headers)


async def held(village):
    return {held.resident: held.capabilities for held in await village.clients.authority.held_capabilities()}


async def test_roles_give_the_starting_capabilities(site):
    site.settle(ada=[], bo=[], cy=[], di=[]).block(3, role="builder").block(4, role="steward")
    async with site.open() as village:
        assert await held(village) == {
            "01-ada": ["gpu", "steward"],
            "02-bo": ["gpu"],
            "03-cy": ["gpu", "builder"],
            "04-di": ["gpu", "steward"],
        }


async def test_only_the_king_and_the_operator_rule_and_the_journal_has_why(village):
    statuses = [
        (await rule(village, who, "cy", "builder")).status_code for who in (None, "observer", "bo", "cy", "ada")
    ]
    assert statuses == [401, 403, 403, 403, 201]
    assert (await rule(village, "operator", "03-cy", "gpu", False, "it only sleeps")).status_code == 201
    assert (await held(village))["03-cy"] == ["builder"]
    await village.settle()
    events = await village.clients.commons.events(kinds=["capability.granted", "capability.revoked"])
    assert [(event.kind, event.actor, event.data["capability"], event.data["reason"]) for event in events] == [
        ("capability.granted", "01-ada", "builder", "why not"),
        ("capability.revoked", "operator", "gpu", "it only sleeps"),
    ]
    await village.clients.authority.verify()


@pytest.mark.parametrize("capability", ["root", "sudo", "king", "KINGSHIP", "gpu,builder"])
async def test_only_documented_capabilities_exist(village, capability):
    answer = await rule(village, "operator", "bo", capability)
    assert "There are only gpu, builder, steward" in answer.json()["detail"]
    assert (await held(village))["02-bo"] == ["gpu"]


async def test_a_ruling_needs_a_reason_a_resident_and_a_change_and_is_made_once(village):
    assert not (await rule(village, "ada", "bo", "builder", reason="  ")).is_success
    assert (await rule(village, "ada", "operator", "builder")).status_code == 404
    assert (await rule(village, "ada", "bo", "gpu")).status_code == 409
    first, again = [await rule(village, "ada", "bo", "builder", **{"Idempotency-Key": "k"}) for _ in range(2)]
    assert (first.status_code, again.json()) == (201, first.json())


async def test_a_revocation_outlasts_a_restart_and_a_new_role(site):
    async with site.settle(ada=[], bo=[]).open() as village:
        await rule(village, "ada", "bo", "gpu", False)
    async with site.block(2, role="builder").open() as village:
        assert (await held(village))["02-bo"] == ["builder"]


async def test_only_the_king_is_offered_rulings_and_their_subject_is_told(site):
    site.settle(ada=[ruling("grant", "02-bo", "steward", "keep the library")], bo=[ruling("grant", "02-bo", "builder")])
    assert sorted(outcomes(await site.run(1))) == ["ok", "refused"]
    await site.run(1)
    kings_choice = offered(site.requests("ada")[0])["authority_operation"]
    assert "02-bo" in str(kings_choice["resident"])
    assert "01-ada" not in str(kings_choice["resident"])
    assert not any("authority_operation" in offered(request) for request in site.requests("bo"))
    assert "01-ada granted you the steward capability, saying:\n> keep the library" in site.shown_to("bo")


@pytest.mark.thorough
def test_the_operators_commands(site):
    site.settle(ada=[], bo=[])
    assert "02-bo now has steward" in site.cli("authority", "grant", "bo", "steward", "keep the library").stdout
    assert "steward granted by operator: keep the library" in site.cli("authority", "show").stdout
    site.cli("authority", "revoke", "02-bo", "gpu", "idle")
    assert site.lines("authority", "show", "bo", "--json")[0]["capabilities"] == ["steward"]
    assert "nobody gets root" in site.cli("authority", "grant", "bo", "root", "please", status=1).stderr
    assert "a reason" in site.cli("authority", "grant", "bo", "builder", "", status=1).stderr
    site.cli("verify")
