import re

import pytest

from tests.docs.pages import PAGES, ROOT, anchors, code_spans, links

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@every_page
def test_its_links_lead_to_files_and_headings_that_exist(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert not [link for link in links(page) if "://" not in link and is_broken(link)]


@every_page
def test_the_source_files_that_it_names_exist(page):
    ours = r"(tuner|services|tests|benchmarks|deploy|helm|examples)/[a-z0-9_./-]*"
    assert not [span for span in code_spans(page) if re.fullmatch(ours, span) and not (ROOT / span).exists()]


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert not set(ROOT.glob("docs/*.md")) - linked
