"""Open a home's workbench in the browser."""

import socket
from contextlib import contextmanager
from threading import Thread

from playwright.sync_api import expect

from radevents.lake.home import Home
from radevents.web.app import build_server
from radevents.web.reader import Reader

TOKEN = "the-token"
expect.set_options(timeout=30_000)  # for a busy machine


@contextmanager
def opened(browser, home, reader=None):
    """A page that has the token. No page may load from elsewhere, fail, or break its own content policy."""
    listener, server = socket.create_server(("127.0.0.1", 0)), build_server(reader or Reader(Home(home)), TOKEN)
    address, problems = f"http://127.0.0.1:{listener.getsockname()[1]}", []
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        with browser.new_context(base_url=address) as context:
            page = context.new_page()
            page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
            page.on("response", lambda response: response.status < 500 or problems.append(response.url))
            page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(error))
            page.goto(f"/?token={TOKEN}")
            yield page
    finally:
        server.should_exit = True
        thread.join()
    assert not problems


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)
