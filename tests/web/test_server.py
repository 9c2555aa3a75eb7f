import mimetypes
import re
from functools import partial
from pathlib import Path

import pytest
from werkzeug.test import Client

from retrieval.web import server
from retrieval.web.entrance import Entrance
from tests.support import POA, plot_image, save


def test_other_hosts_and_origins_are_refused(client):
    assert client.http.get("/api/overview").status_code == 200
    strangers = {"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}
    for headers in (*strangers, {"Sec-Fetch-Site": "cross-site"}):
        assert client.http.get("/api/overview", headers=headers).status_code == 403
        assert client.http.post("/api/folder", json={}, headers=headers).status_code == 403


def test_the_page_is_only_at_its_secret_address(client):
    entrance, other = (Entrance(server.create_app(client.app, 5000)) for _ in range(2))
    get = partial(Client(entrance).get, base_url="http://127.0.0.1:5000")
    for path in ("/", "/api/overview", f"/photos/{client.get('photo', id='a')['key']}", f"{other.path}api/overview"):
        assert (get(path).status_code, entrance.path in get(path).text) == (403, False)
    assert get(f"{entrance.path}api/overview").status_code == 200
    assert get(entrance.path.rstrip("/")).location.endswith(entrance.path)
    assert get(entrance.ticket).location == entrance.path
    assert get(entrance.ticket).status_code == 403


def test_only_the_surveys_photos_are_served(client, folder):
    key, [reference] = client.get("photo", id="a")["key"], client.get("references", species=POA, count=1)
    for file in (folder / "photos" / "a.jpg", folder / "references" / POA / reference["name"]):
        save(plot_image(), file)
    replaced = [f"/photos/{key}", f"/photos/{key}/0,0,50,50", f"/references/{reference['hash']}"]
    for path in [*replaced, "/photos/photos/b.jpg", "/references/nothing", "/static/../server.py", "/downloads/x"]:
        assert client.http.get(path).status_code == 404
    assert client.http.get(f"/photos/{client.get('photo', id='b')['key']}").mimetype == "image/jpeg"


def test_scripts_are_javascript_whatever_the_system_says(client, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *arguments, **options: ("text/plain", None))
    assert client.http.get("/static/core/dom.js").mimetype == "text/javascript"
    assert client.http.get("/static/styles/base.css").mimetype == "text/css"


def test_the_page_names_no_other_host():
    texts = [path.read_text("utf-8") for path in Path(server.__file__).with_name("static").rglob("*.*")]
    assert set(re.findall(r"https?://[^\s\"')]+", "".join(texts))) == {"http://www.w3.org/2000/svg"}


def test_bad_requests_are_explained_and_change_nothing(client):
    assert client.http.post("/api/decide", data="action=finish").status_code == 415
    assert "action" in client.decide("eat", "a")
    assert "Type a species' name" in client.decide("accept", "a", name=" ")
    assert "16 x 16" in client.decide("mark", "a", name=POA, box=[0, 0, 3, 3])
    assert "not been scored" in client.decide("accept", "e", name=POA)
    assert "not a percentage" in client.decide("cover", "a", name=POA, cover="2a")
    assert "at most 100" in client.decide("cover", "a", name=POA, cover="nan")
    assert "make no frame" in client.decide("frame", "a", corners=[(0, 0), (100, 0), (200, 0), (0, 100)])
    assert "nothing to undo" in client.decide("undo")
    assert "another picture" in client.post("decide", action="finish", photos={"a": "0" * 32})["error"]
    assert not client.app.files.decisions.log.by_photo


@pytest.mark.parametrize(("command", "status", "text"), [("review", 1, "No such file"), ("app", 2, "is a file")])
def test_a_wrong_path_is_explained(run, tmp_path, command, status, text):
    (tmp_path / "app.json").touch()
    assert text in run(command, f"{command}.json", status=status).output
