"""`vine-seg serve` on loopback, and a person at its page in Debian's Chromium."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
PATIENCE = 120_000  # milliseconds; it only ends a failing test
expect.set_options(timeout=PATIENCE)


@contextmanager
def serving(folder, *flags):
    """Gives the page's address."""
    command = [
        sys.executable,
        "-m",
        "vine_seg_ros.cli",
        "serve",
        "--project",
        folder,
        "--port",
        "0",
    ]
    with subprocess.Popen(
        [*command, *map(str, flags)], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
    assert server.returncode == 0


@contextmanager
def chromium():
    # No name resolves, so nothing can leave this machine.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


class Person:
    def __init__(self, browser, address, **device):
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **device})
        self.page, self.errors, self.requests = self.context.new_page(), [], []
        self.page.set_default_timeout(PATIENCE)
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(address)

    def ask(self, expression):
        """The value of an expression on the page's `editor`."""
        return self.page.evaluate(f"import('./main.js').then(({{editor}}) => {expression})")

    def wait(self, expression):
        for _ in range(PATIENCE // 20):
            if self.ask(expression):
                return
            self.page.wait_for_timeout(20)
        raise AssertionError(f"never true: {expression}")

    def ready(self):
        """Until the frame is shown with its proposals."""
        self.wait("editor.frame && editor.frame.state != 'waiting' && !editor.remark")
        return self

    def saved(self):
        expect(self.page.locator("#saving")).to_have_text("All saved")
        return self.ask("editor.frame")

    def on_screen(self, x, y):
        """Where the page says that the middle of this pixel is."""
        left, top, scale = self.ask("[editor.viewport.x, editor.viewport.y, editor.viewport.scale]")
        box = self.page.locator("#canvas").bounding_box()
        return box["x"] + left + (x + 0.5) * scale, box["y"] + top + (y + 0.5) * scale

    def click(self, x, y, **how):
        self.page.mouse.click(*self.on_screen(x, y), **how)

    def drag(self, *pixels):
        first, *others = (self.on_screen(*each) for each in pixels)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for each in others:
            self.page.mouse.move(*each, steps=3)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
