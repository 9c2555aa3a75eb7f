"""What came and went, in the Results tab."""

from playwright.sync_api import expect

from retrieval import Project
from tests.support import GENTIAN, POA, POPPY


def test_gains_and_losses_show_their_pictures_and_their_doubt(folder, open_project, show):
    sheet = folder / "years.csv"
    sheet.write_text("file,plot,date\nc,<b>South,2024-06-30\nd,<b>South,2025-06-30\n")
    project = Project.open(folder / "survey.json")
    project.add_season(plots=sheet)
    project.finish("c")
    project.accept("d", GENTIAN)
    client = open_project(folder)
    page = show(client)
    page.locator("#tab-results").click()
    expect(page.locator("#turnover tr", has_text="Sure turnover")).to_contain_text("0.33")
    expect(page.locator("#diversity")).to_contain_text("Shannon")

    page.get_by_role("tab", name="Gains and losses").click()
    cards = page.locator("#community .card")
    expect(page.locator("#community h4")).to_have_text("<b>South: 2024-06-30 to 2025-06-30")
    expect(cards.locator(".name")).to_have_text([GENTIAN, POA, POPPY])
    expect(cards.locator(".badge")).to_have_text(["Sure gain", "Doubtful gain", "Doubtful loss"])
    expect(cards.last).to_contain_text("Not ruled out in d.")
    cards.last.scroll_into_view_if_needed()
    expect(cards.locator("img")).to_have_count(3)
    page.get_by_label("Only those that are sure").check()
    expect(cards).to_have_count(1)
    page.get_by_role("tab", name="Each visit").click()
    expect(page.locator("#visit-diversity tbody tr")).to_have_count(3)
    with page.expect_download() as download:
        page.locator("#downloads").get_by_text("Gains and losses").click()
    assert f"{POPPY},loss,doubtful" in download.value.path().read_text()


def test_only_the_visits_on_a_page_of_a_list_count_as_seen(client):
    def seen():
        files = client.app.files
        files.catch_up()
        return [photo.quadrat_id for photo in files.survey.plots if photo.key in files.reviews_now().log.seen]

    client.get("summary")
    assert seen() == []
    page = client.get("community", list="visits", plot="North", page=9)
    assert (page["page"], page["total"], seen()) == (0, 1, ["a", "b"])
