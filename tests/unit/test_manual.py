"""The manual's links lead somewhere, and each of its pages can be reached."""

import re

from tests.support.paths import CHECKOUT

README = CHECKOUT / "README.md"
MANUAL = set(CHECKOUT.glob("docs/**/*.md"))


def _prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def _links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def _anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", _prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_target():
    broken = [
        (page.name, target.name, anchor)
        for page in (README, *MANUAL, *CHECKOUT.glob("roles/*/README.md"))
        for target, anchor in _links(page)
        if not target.exists() or (anchor and anchor not in _anchors(target))
    ]
    assert broken == []


def test_every_page_is_linked_from_an_index():
    indexes = (README, CHECKOUT / "docs/playbooks/README.md")
    assert MANUAL - {target for index in indexes for target, _anchor in _links(index)} == set()
