import pytest


@pytest.mark.parametrize("body", ["", "{}", " \n", '{"pipeline": null}'])
def test_an_empty_body_means_the_default_pipeline(project, body):
    assert project.client.post("/api/investigate", data=body).json["pipeline"] == "orders"


def test_with_no_default_the_ids_are_listed(project):
    project.settings["pipelines"]["refunds"] = project.pipeline
    reply = project.client.post("/api/investigate")
    assert reply.status_code == 400
    assert "orders and refunds" in reply.json["error"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "not valid JSON"),
        (b"\xff\xfe", 400, "not valid JSON"),
        ("[" * 5000, 400, "not valid JSON"),
        ("[]", 400, "JSON object"),
        ('{"pipeline": 7}', 400, "must be a string"),
        ('{"pipline": "orders"}', 400, "'pipline' is not known"),
        ('{"pipeline": "nope"}', 404, "The ids are: orders"),
        (" " * 70_000, 413, "over 65536 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_json_that_names_the_cause(project, body, status, cause):
    reply = project.client.post("/api/investigate", data=body)
    assert (reply.status_code, reply.json["ok"]) == (status, False)
    assert cause in reply.json["error"]
    assert project.fivetran.requests == []


@pytest.mark.parametrize(
    ("path", "status"),
    [("/api/investigate", 405), (f"/api/investigations/{'0' * 16}", 404), ("/api/investigations/%00", 404)],
)
def test_a_wrong_address_gets_json(project, path, status):
    reply = project.client.get(path)
    assert (reply.status_code, reply.json["ok"]) == (status, False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.invalid"}, 400),
        ({"Host": "localhost.rebound.invalid"}, 400),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"X-Forwarded-For": "127.0.0.1"}, 403),
        ({"Forwarded": "for=127.0.0.1"}, 403),
    ],
)
@pytest.mark.parametrize("path", ["/api/investigate", "/pipelines/orders/investigate"])
def test_outsiders_are_refused_before_any_work(project, path, headers, status):
    reply = project.client.post(path, headers=headers)
    assert (reply.status_code, reply.json["ok"]) == (status, False)
    assert project.fivetran.requests == []


def test_our_own_pages_may_write(project):
    headers = {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}
    assert project.client.post("/api/investigate", headers=headers).status_code == 200


def test_pages_carry_a_strict_policy_and_are_never_stored(project):
    headers = project.client.get("/").headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


def test_users_and_vendors_text_stays_text(project):
    markup = "<img src=x onerror=alert(1)>"
    project.pipeline.update(title=markup, owner=markup, dashboards=[markup])
    project.fivetran.set(tasks=[{"code": markup, "message": markup}], service=markup, sync_state=markup)
    for path in (f"/investigations/{project.investigate()['id']}", "/"):
        page = project.client.get(path).text
        assert "&lt;img src=x" in page
        assert "<img src=x" not in page
