"""What the page says and shows is what is stored, now."""

import shutil

import pytest
from playwright.sync_api import expect

from retrieval import Index
from retrieval.results.photo import Guess
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, add_photos, make_references
from tests.web.driving import YELLOW, hold, row, said


def drawn(client):
    return client.post("decide", action="sample", count=5).get("photos", [])


def test_the_filter_shows_a_species_photos_only_when_asked_and_they_are_then_not_drawn(page, client):
    assert POA not in str(client.get("overview")["visits"])
    page.keyboard.type("/gent")
    expect(page.locator("#photos li")).to_have_text([f"Photos with {GENTIAN}"])
    assert not client.app.files.reviews.log.seen - {client.app.files.photo("a").key}
    page.keyboard.press("Enter")
    expect(page.locator("#photos .photo .name")).to_have_text(["a", "East"])
    expect(page.locator("#items [aria-current=true]")).to_contain_text(GENTIAN)
    assert drawn(client) == ["c"]
    page.locator("#species-filter").click()
    expect(page.locator("#photos .photo")).to_have_count(5)


@pytest.mark.parametrize(
    ("by", "left"), [([], list("abcd")), (["year"], list("abcd")), (["plot"], []), (["photo"], [])]
)
def test_a_visit_whose_own_means_were_shown_is_not_drawn(client, by, left):
    client.get("summary", by=by)
    assert drawn(client) == left


def test_a_verdict_on_several_tiles_says_what_it_came_to_in_each(client):
    photo = client.app.files.photo("c").model_copy(deep=True)
    for tile in photo.findings[0].tiles:
        tile.runners_up = [Guess(species=GENTIAN, score=0.3)]
    client.app.files.put(photo, client.app.files.survey)
    states = {card["id"]: card["state"] for card in client.get("gallery", name=GENTIAN)}
    message = client.decide("tiles", *states, verdict="accept", name=GENTIAN, states=states)
    assert message == f"Saved: {GENTIAN} accepted in 2 photos; {POPPY} corrected to {GENTIAN} in c."


def test_an_undo_or_a_redo_that_changes_nothing_says_so(client, folder, open_project):
    client.decide("accept", "a", name=POPPY)
    client.decide("undo")
    open_project(folder, "Colleague").decide("reject", "a", name=POPPY)
    message = client.decide("redo")
    assert message.startswith("Nothing changed") and message.endswith(
        f"{POPPY} stays rejected in a, as Colleague decided."
    )
    assert client.decide("undo").startswith("Nothing changed")
    assert client.states("a")[POPPY] == "rejected"


def test_a_renamed_species_is_not_new(client):
    client.run("rename", name=POA, to="Ochlopoa annua")
    client.post("score")
    assert client.settle()["survey"]["changes"] == {"photos": 4, "causes": 0, "species": []}


def test_a_photo_with_something_left_is_not_called_finished(client, folder, tmp_path, open_project):
    open_project(shutil.copytree(folder, tmp_path / "laptop"), "Colleague").decide("reject", "c", name=POPPY)
    client.decide("accept", "c", name=POPPY)
    client.run("combine", path=str(tmp_path / "laptop"))
    assert (
        client.decide("finish", "c") == "Saved: the figures of c kept. It stays open until its disagreement is settled."
    )
    assert client.decide("finish", "d", names=[POA]).endswith("It stays open until its other findings are checked.")
    assert client.decide("finish", "d", names=[GENTIAN]) == "Saved: d finished, with 1 more accepted."


def test_an_unknown_action_is_an_error_with_a_code(client):
    client.decide("sample", count=5)
    reply = client.post("decide", action="lists", photos={"a": client.app.files.photo("a").key})
    assert reply["code"] == "unknown_action" and client.get("photo", id="a")["state"] == "blind"


def test_a_key_just_after_an_undo_does_not_fall_on_the_next_species(page, client):
    row(page, POPPY).click()
    page.keyboard.press("r")
    expect(row(page, POPPY)).to_contain_text("rejected")
    hold(page, "**/api/decide")
    page.keyboard.type("ua")
    page.unroute("**/api/decide")
    expect(row(page, POPPY)).to_contain_text("to check")
    page.keyboard.press("a")
    said(page, f"Saved: {POPPY} accepted")
    assert client.states("a") == {POPPY: "accepted", POA: "pending", GENTIAN: "pending"}


def test_a_reference_that_was_brought_back_is_not_shown_as_removed(page, client, folder):
    index = Index.open(folder / "index" / "default")
    index.add(make_references(folder / "references", count=6))
    add_photos(folder / "references" / POA, POPPY, count=1, first=70)
    index.add(folder / "references")
    page.locator("#tab-references").click()
    page.locator("#audit").click()
    page.locator("#doubtful").get_by_role("checkbox").first.check()
    page.locator("#remove").click()
    page.locator("#confirm").click()
    expect(page.locator("#doubtful .rejected")).to_have_count(1)
    client.run("setup", **client.get("project")["settings"] | {"references": "folder", "restore": True})
    expect(page.locator("#doubtful .rejected")).to_have_count(0)
    expect(page.locator("#doubtful").get_by_role("checkbox")).to_have_count(2)


def test_a_marks_picture_follows_its_photo(client, folder, tmp_path):
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    client.settle()
    moved = shutil.move(folder / "photos", tmp_path / "moved")
    (moved / "a.jpg").rename(moved / "another name.jpg")
    client.run("relink", path=str(moved))
    [mark] = client.get("references", species=CALTHA, count=1)
    assert client.http.get(f"/references/{mark['hash']}").mimetype == "image/jpeg"


def test_an_export_says_which_photos_it_could_not_read(page, client):
    page.locator("#tab-export").click()
    expect(page.locator("#unread")).to_contain_text("left out: 1 photo")
    assert "can't be read, which is left out: 1, such as e." in str(client.run("export", format="long")["notes"])


def test_a_name_has_one_colour_in_every_photo_and_beside_its_key(client):
    client.app.open.project.draw_points(1, seed=0)
    rows = [*client.get("name-keys"), *(item for id in "abcd" for item in client.get("photo", id=id)["items"])]
    pairs = {(row["name"], row["colour"]) for row in rows}
    assert len(pairs) == len(dict(pairs)) == len({colour for _, colour in pairs}) == 4


def test_the_cover_dialog_opens_on_ones_own_scale(page, client, folder, open_project):
    colleague = open_project(folder, "Colleague")
    for name in (POA, GENTIAN):
        colleague.decide("cover", "a", name=name, cover="3", scale="braun-blanquet")
    client.decide("correct", "a", name=GENTIAN, to=VIOLA)  # which carries the colleague's class along
    expect(row(page, VIOLA)).to_contain_text("class 3")
    row(page, POA).click()
    page.keyboard.type("v5")
    expect(page.locator("#cover-meaning")).to_have_text("That is 5% of the quadrat.")
    page.keyboard.press("Enter")
    said(page, "set to 5%")
