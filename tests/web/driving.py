"""Using a project as its page does, and using the page as a person does."""

import threading

from playwright.sync_api import expect

from retrieval.web.server import create_app

YELLOW = (170, 170, 310, 310)  # in photo a


class Client:
    def __init__(self, app):
        self.app, server = app, create_app(app, 5000)
        server.config["SERVER_NAME"] = "127.0.0.1:5000"
        self.http = server.test_client()

    def get(self, path, **query):
        response = self.http.get(f"/api/{path}", query_string=query)
        assert response.status_code == 200, response.text
        return response.json

    def post(self, path, /, **body):
        return self.http.post(f"/api/{path}", json=body).json

    def decide(self, action, *ids, **details):
        """The message or the error that the page would show, once any scoring that it started has ended."""
        said = self.decide_at_once(action, *ids, **details)
        if not Gate.closed:
            self.wait()
        return said

    def decide_at_once(self, action, *ids, **details):
        photos = {id: self.app.files.photo(id).key for id in ids}
        reply = self.post("decide", action=action, photos=photos, **details)
        return reply.get("message") or reply["error"]

    def run(self, kind, **body):
        assert "number" in (started := self.post(f"jobs/{kind}", **body)), started
        self.settle()
        return self.get(f"jobs/{kind}")

    def wait(self):
        while running := self.app.jobs.alive():
            running[0].thread.join()

    def settle(self):
        """The status once no job is left. Asking for it takes in other programs' changes, which may start one."""
        while True:
            self.wait()
            status = self.get("status")
            if all(job["state"] != "running" for job in status["jobs"].values()):
                return status

    def states(self, id):
        return {item["name"]: item["state"] for item in self.get("photo", id=id)["items"]}


class Gate:
    """Makes a method wait until the test lets it go on, however slow or quick the computer is."""

    closed = frozenset()  # while there is one, a job may never end

    def __init__(self, monkeypatch, owner, name):
        self.reached, self._opened, real = threading.Event(), threading.Event(), getattr(owner, name)

        def held(*arguments, **options):
            self.reached.set()
            self._opened.wait()
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, held)
        Gate.closed |= {self}

    def open(self):
        Gate.closed -= {self}
        self._opened.set()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.open()


def row(page, name):
    return page.locator("#items li.species", has_text=name)


def said(page, text):
    expect(page.locator("#message")).to_contain_text(text)


def look(page):
    """Finishing a photo needs it to have been on screen for a moment."""
    page.evaluate("""async () => {
        const { current } = await import("./static/review/current.js");
        const { isRowInSight, isRowSeen, isSeen } = await import("./static/review/seen.js");
        const isAllSeen = () =>
            [current.pictureAt, current.selectedAt].every(isSeen) && current.rows.filter(isRowInSight).every(isRowSeen);
        while (!isAllSeen()) await new Promise((resolve) => setTimeout(resolve, 20));
    }""")


def hear_from_server(page):
    """Returns once the page has drawn a status that was asked for after this call."""
    for _ in range(2):  # it asks for the next only when it has drawn the last
        with page.expect_request("**/api/status?*"):
            page.evaluate("""async () => void (await import("./static/core/server.js")).post("stop/nothing")""")


def intercept(page, pattern, handle):
    """As `page.route`, which can return a moment before the browser sends requests that way."""
    page.route("**/probe", lambda route: route.fulfill(status=204))
    while page.evaluate("async () => (await fetch('probe')).status") != 204:
        pass
    page.route(pattern, handle)
    page.unroute("**/probe")


def hold(page, pattern):
    """Keeps such requests from the server until `page.unroute(pattern)`."""
    held = []
    intercept(page, pattern, lambda route: held.append(route))


def place_on_screen(page):
    """Waits until a place can be answered for, and gives its id, its photo and its y."""
    ready = """() => {
        const spots = document.querySelector('#spots[aria-busy="false"]');
        return spots && { ...spots.dataset };
    }"""
    spots = page.wait_for_function(ready, polling=20).json_value()
    return spots["point"], spots["photo"], int(spots["place"].split(",")[1])


def key_for(page, name):
    label = page.locator("#answers button", has_text=name).locator("kbd").inner_text()
    return label.replace("⇧", "Shift+") if label.startswith("⇧") else label.lower()


def on_photo(page, across, down):
    box = page.locator("#picture").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    for place, press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(*on_photo(page, *place))
        press()


def name_it(page, text, is_new=False):
    page.keyboard.type(text)
    if is_new:
        page.locator("#suggestions li", has_text="add as a new species").click()
    else:
        page.keyboard.press("Enter")
