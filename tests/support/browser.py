"""The machine's Chromium, for looking at pages that are files."""

from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def chromium(program):
    """Yields `visit(path)`, which gives the `page`, and its `requests` and `complaints` so far."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        no_network = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=program, args=no_network)

        def visit(path, **options):
            page = browser.new_page(**options)
            page.set_default_timeout(120_000)
            seen = SimpleNamespace(page=page, requests=[], complaints=[])
            page.on("request", lambda request: seen.requests.append(request.url))
            page.on("console", lambda message: seen.complaints.append(message.text))
            page.on("pageerror", lambda error: seen.complaints.append(str(error)))
            page.goto(path.resolve().as_uri())
            return seen

        yield visit
        browser.close()
