"""From a notice to the cause, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.branches import BOTH, go_stale, with_branches
from tests.support.pages import overflows, verdict_shown
from tests.support.programs import eventually, serving

pytestmark = pytest.mark.slow  # it starts a server for Chromium


def test_a_notices_link_leads_to_the_cause_and_the_story_fits_the_first_screen(page, project, inbox):
    with_branches(project).settings["incidents"] = {"open_after": 1}
    page.set_viewport_size({"width": 1280, "height": 720})
    with serving("serve", "--config", project.write()) as server:
        server.investigate("marts")
        go_stale(project, "payments", "revenue")
        project.database.run("ALTER TABLE payments ADD COLUMN fee int")
        server.investigate("marts")
        notice = eventually(lambda: inbox.notices)[0]

        page.goto(re.search(r"http://\S+/incidents/\w+", notice["message"])[0])
        page.locator('main a[href^="/investigations/"]').first.click()
        expect(verdict_shown(page)).to_have_text("Needs review")
        story = {
            ".verdict-next": "Do this next",
            "#first-step": "payments",
            "#last-good": "Its last load, 2 days",
            "#went-wrong": "1 day and 18 hours ago",
            "#affected": BOTH,
            "#coverage": "4 of 4",
        }
        for part, text in story.items():
            expect(page.locator(part)).to_contain_text(text)
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        expect(page.locator("[data-cause]").first).to_contain_text("payments is 2 days old")
        page.get_by_role("link", name="What changed").click()
        expect(page.get_by_text("Added fee.")).to_be_in_viewport()

        page.set_viewport_size({"width": 360, "height": 740})
        assert not overflows(page)
        page.reload()
        box = page.locator(".box-first-broken").bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"]
        page.locator(".box-first-broken").press("Enter")
        expect(page.locator("h1")).to_contain_text("payments")
