"""Choosing which working name to replace."""

from playwright.sync_api import expect


def test_a_plant_is_chosen_by_the_key_that_it_shows_and_never_by_the_space_in_a_name(client, show):
    project, names = client.app.open.project.under_name("Tester"), []
    for question in project.questions(2):
        names.append(project.working_name())
        project.answer(question, names[-1])
    client.settle()
    page = show(client, "#ask")
    expect(page.locator("#working-names .working kbd")).to_have_text(["1", "2"])

    page.keyboard.press("Shift+N")
    expect(page.locator("dialog .working").first).to_be_focused()
    page.keyboard.type("Trifolium pratense")
    page.keyboard.type("2Trifolium pratense")
    expect(page.locator("dialog h2")).to_have_text(f"What is {names[1]}?")
    expect(page.locator("#answer")).to_have_value("Trifolium pratense")
