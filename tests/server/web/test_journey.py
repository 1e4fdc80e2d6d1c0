"""From signing in to a result, in Chromium, on a real `yolotune serve` that trains."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import assert_fits_a_phone, downloaded, open_page
from tests.models import tiny_model
from tests.server.hooks import receiver
from tests.server.replica import Replica, until
from yolotune import Client
from yolotune.data.archive import pack
from yolotune.data.synthetic import make_dataset

TOKEN = "the administrator's; token"
NAME = "<i>shapes</i>"
MORE = "space.lr0=[0.002, 0.02]\noptimizer=AdamW\nbatch=4\nnbs=4\nwarmup_epochs=0\nmosaic=0\nresources.cpus=1"


@pytest.fixture
def served(tmp_path):
    with receiver() as hook:
        settings = {"YOLOTUNE_TOKEN": TOKEN, "YOLOTUNE_STORE": str(tmp_path / "store"), "CUDA_VISIBLE_DEVICES": ""}
        settings |= {"YOLOTUNE_WEBHOOK_HOSTS": hook.host, "YOLOTUNE_TENSORBOARD": str(tmp_path / "board")}
        replica = Replica(tmp_path / "replica", **settings)
        try:
            until(replica.is_ready)
            yield replica, hook
        finally:
            replica.stop()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.press("Enter")


def sign_in(page, url):
    page.goto(f"{url}/datasets")
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_label("Token")).to_have_accessible_description(re.compile("unknown or revoked"))
    assert_fits_a_phone(page)
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Sign in")
    expect(page.get_by_text("There are no datasets yet.")).to_be_visible()


def upload(page, folder):
    data = make_dataset(folder / "data", "detect", train=16, val=8, test=8, size=64)
    pack(str(data), folder / "shapes.tar", cache=folder / "cache")
    page.get_by_label("Archive").set_input_files(data)
    press(page, "Upload and check")
    expect(page.get_by_label("Archive")).to_have_accessible_description(re.compile("not a zip or tar"))
    assert_fits_a_phone(page)
    page.get_by_label("Archive").set_input_files(folder / "shapes.tar")
    press(page, "Upload and check")
    expect(page.get_by_text("With 8 validation pictures")).to_be_visible()
    assert_fits_a_phone(page)


def start(page, model, **fields):
    page.get_by_label("Or upload your own").set_input_files(model)
    expect(page.get_by_label("Model")).to_have_accessible_description(model.name)
    for label, value in ({"Epochs": "8", "Image size": "64", "Budget": "1", "More settings": MORE} | fields).items():
        page.get_by_label(label).fill(value)
    page.get_by_label("Recipe").select_option("random")
    press(page, "Show the plan")
    expect(page.get_by_label("Budget")).to_have_accessible_description(re.compile("too few"))
    assert_fits_a_phone(page)
    page.get_by_label("Budget").fill("4")
    press(page, "Show the plan")
    expect(page.locator("#plan")).to_contain_text("confirm")
    assert_fits_a_phone(page)
    press(page, "Start the job")
    page.wait_for_url(re.compile(r"/jobs/[0-9a-f]{12}"))
    return re.search(r"/jobs/(\w+)", page.url)[1]


def test_the_whole_journey(served, tmp_path):
    replica, hook = served
    model = tiny_model(tmp_path, "detect")
    with open_page() as page:
        page.on("dialog", lambda dialog: dialog.accept())
        state = page.locator("h1 .state")
        sign_in(page, replica.url)
        upload(page, tmp_path)
        follow(page, "Tune on this dataset")
        job_id = start(page, model, Name=NAME, Webhook=hook.url)
        press(page, "Pause")
        expect(state).to_have_text("paused")
        press(page, "Resume")
        expect(page.get_by_role("progressbar", name="Epochs")).to_be_visible()
        assert_fits_a_phone(page)
        expect(state).to_have_text("succeeded")
        expect(page.get_by_role("heading", name="Predictions side by side")).to_be_visible()
        assert_fits_a_phone(page)
        result = json.loads(downloaded(page, page.get_by_role("link", name="result.json")))
        expect(page.locator("#report .verdict")).to_have_text(result["summary"])
        labels = json.loads(downloaded(page, page.get_by_role("link", name="coco-predictions/labels.json")))
        assert sorted(image["file_name"] for image in labels["images"]) == sorted(
            path.name for path in (tmp_path / "data/images/test").iterdir()
        )

        page.locator("#trials").get_by_role("link", name="2", exact=True).press("Enter")
        expect(page.get_by_role("region", name="Log")).to_contain_text("Trial 2 completed after epoch 8")
        expect(page.get_by_role("region", name="Log")).not_to_contain_text("Trial 3")
        assert_fits_a_phone(page)

        follow(page, "Jobs")
        follow(page, "New job")
        start(page, model, Name="second")
        press(page, "Cancel")
        expect(state).to_have_text("cancelled")
        assert_fits_a_phone(page)
        follow(page, "Compare")
        for side in ("Job A", "Job B"):
            page.get_by_label(side).select_option(job_id)
        press(page, "Compare")
        expect(page.locator(".legend")).to_contain_text(f"B: {NAME}")
        assert_fits_a_phone(page)

        follow(page, "Jobs")
        expect(page.get_by_role("row", name=NAME)).to_contain_text("succeeded")
        assert_fits_a_phone(page)
        assert page.request.get(replica.url + page.get_by_text("Ray dashboard").get_attribute("href")).ok
        press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()

    assert [(body["id"], body["result"]) for body in until(lambda: hook.bodies)] == [(job_id, result)]
    assert len(list(tmp_path.glob("board/*/*"))) == len(Client(replica.url, TOKEN).dataframe(job_id)) == 4
    assert "private-path" not in replica.log and TOKEN not in replica.log
