"""Two people in Chromium, with the watcher on."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.databases import ago
from tests.support.model import FakeModel, completion
from tests.support.pages import overflows
from tests.support.programs import serving

REASON = "Do not sync:\nthe source is mid-migration, rows < 100"


@pytest.mark.slow
def test_from_a_rejection_to_an_edited_brief(page, project):
    del project.settings["watch"]
    project.settings["connectors"]["fivetran"]["actions"] = ["sync"]
    project.fivetran.set(succeeded_at=ago(minutes=70), failed_at=ago(minutes=5))
    view = {"causes": ["cause1"], "steps": ["step2"], "explanation": "We can confirm that it is healthy."}
    with FakeModel(completion(view)) as model:
        project.settings["model"] = {"name": "tiny", "base_url": f"{model.url}/v1"}
        with serving("serve", "--config", project.write()) as server:
            other = page.context.browser.new_page()
            for each in (page, other):
                each.goto(f"{server.url}/investigations/{server.investigate()['id']}")
                each.locator(".approval").get_by_label("Your name").fill("Ana" if each is page else "Bo")
            page.locator(".approval").get_by_label("Why").fill(REASON)
            page.get_by_role("button", name="Reject").dblclick()
            expect(page.locator(".audit tbody tr")).to_have_count(1)

            other.locator(".approval").get_by_label("Why").fill("It looks like a blip")
            other.locator(".approval").evaluate("(form) => form.removeAttribute('data-withdrawn')")
            other.locator(".approval").evaluate(
                "(form) => form.requestSubmit(form.querySelector('[value=approve]'))"
            )
            expect(other.get_by_role("alert").filter(has_text="Ana rejected")).to_be_visible()
            expect(other.locator(".approval").get_by_label("Why")).to_have_value("It looks like a blip")
            other.close()

            page.goto(f"{server.url}/investigations/{server.investigate()['id']}")
            expect(page.locator(".plan-steps q")).to_have_text(REASON)
            expect(page.get_by_text(view["explanation"])).to_be_hidden()
            page.get_by_text("A language model's view").click()
            expect(page.get_by_text(view["explanation"])).to_be_visible()

            (project.folder / "rescue.yml").write_text("pipelines: {orders: {titel: x}}")
            page.get_by_role("link", name="Write a brief").click()
            page.get_by_label("What is affected").fill("Friday's revenue is too low.")
            expect(page.locator("#own-health")).to_contain_text("not in use", timeout=60_000)
            page.set_viewport_size({"width": 375, "height": 700})
            assert not overflows(page)
            page.get_by_role("button", name="Approve the brief").click()
            expect(page.locator("#markdown")).to_contain_text("- Friday's revenue is too low.")
    assert project.fivetran.writes == []


@pytest.mark.slow
def test_a_brief_keeps_its_edits_while_someone_else_moves_things_on(page, project):
    project.fivetran.set(succeeded_at=ago(minutes=70), failed_at=ago(minutes=5))
    with serving("serve", "--config", project.write()) as server:
        plan = f"{server.url}/investigations/{server.investigate()['id']}"
        with page.context.browser.new_context(timezone_id="Asia/Tokyo") as in_tokyo:
            ana = in_tokyo.new_page()
            ana.goto(f"{plan}/brief")
            expect(ana.locator("#zone")).to_contain_text("Times are in UTC.")
            assert "UTC+9" not in ana.locator("main").inner_text()
            ana.get_by_label("Your name").fill("Ana")
            ana.get_by_label("What is affected").fill("- Friday's revenue is too low.")
            ana.reload()
            expect(ana.get_by_label("What is affected")).to_have_value("- Friday's revenue is too low.")

            page.goto(plan)
            page.get_by_text("Fixed it by hand?").click()
            page.locator("#hand-fix").get_by_label("Your name").fill("Bo")
            page.get_by_label("What you did").fill("Raised the timeout")
            page.get_by_role("button", name="Record and verify").click()
            page.wait_for_url("**/recoveries/*")

            ana.get_by_role("button", name="Approve the brief").click()
            ana.wait_for_url(lambda url: not url.startswith(plan))
            expect(ana.locator(".form-error")).to_contain_text("with your own points kept")
            ana.reload()
            expect(ana.get_by_label("What is being done")).to_have_value(re.compile("^A repair by hand"))
            ana.get_by_role("button", name="Approve the brief").click()
            expect(ana.locator("#markdown")).to_contain_text("\n- Friday's revenue is too low.")
