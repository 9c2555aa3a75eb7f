"""The page tells cover as seen from above apart from what a field sheet would say."""

from playwright.sync_api import expect

from retrieval.survey.survey import Survey
from tests.support import POA, POPPY
from tests.web.driving import row


def test_a_field_estimate_follows_the_cover_of_the_species_that_has_one(folder, open_project, show):
    survey = Survey.load(folder / "survey.json")
    survey.plots[0].cover.field_estimates = {POA: 61.2}
    survey.save(folder / "survey.json", force=True)
    client = open_project(folder)
    client.settle()
    page = show(client)
    note = page.locator("#cover-note")

    row(page, POA).click()
    expect(note).to_contain_text("% as seen from above, class")
    expect(note).to_contain_text("Field estimate 61%: what a field sheet would say")
    row(page, POPPY).click()
    expect(note).not_to_contain_text("Field estimate")
    expect(note).to_contain_text("% as seen from above, class")
