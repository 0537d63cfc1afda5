import importlib.util

import pytest

if not all(map(importlib.util.find_spec, ("fastapi", "playwright"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="module")
def browser():
    from support.page import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("sudo apt install chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens the page. It must throw no error, and ask no other server."""
    from support.page import Person

    people = []

    def open_page(address, **device):
        people.append((address.partition("#")[0], Person(browser, address, **device)))
        return people[-1][1]

    yield open_page
    for address, person in people:
        person.context.close()
        assert not person.errors
        assert all(each.startswith(address) for each in person.requests)
