"""Which parts of a web page are its content, and which lead elsewhere."""

import re

from selectolax.lexbor import LexborNode

_FURNITURE = (
    "footer, button, select, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search],"
    " [role=complementary], [role=doc-toc], [data-pagefind-ignore], aside:not(main *, article *, [role=main] *,"
    " .footnote, .footnote-list, .topic), .headerlink, .hash-link, .header-anchor, .anchorjs-link, .viewcode-link,"
    " .linenos, .sr-only, .visually-hidden, .skip-link, .md-source-file, .theme-doc-version-badge"
)
_FURNITURE_NAMES = (
    "nav navbar navheader navfooter navigation menu sidebar sphinxsidebar related toc table-of-contents breadcrumb"
    " breadcrumbs pagination footer site-footer site-header"
)
# A section about navigation or footers has such an id too.
_NAMED = ", ".join(
    f":is(div, ul, ol, table, aside, p):is(.{name}, #{name}):not(.section, .sect1, .sect2)"
    for name in _FURNITURE_NAMES.split()
)
_INNER_LINK = "a[href]:not([href*='//'], [href^='mailto:'])"
_NOT_LETTERS = re.compile(r"[\W\d_]+")
# The fewest links, and the least share of the letters that is in them.
_LIST, _INDEX = (2, 0.85), (20, 0.55)


def content_of(body: LexborNode) -> LexborNode:
    """The element that holds the page's content, with the site's furniture taken out of it."""
    root = body.css_first("main, [role=main]") or body
    articles = root.css("article")
    if len(articles) == 1 and len(articles[0].css("h1")) == len(root.css("h1")) > 0:
        root = articles[0]
    remove(root.css(_FURNITURE), root)
    # Some themes name the wrapper of the whole page for its sidebar.
    size = len(root.text())
    remove([each for each in root.css(_NAMED) if not (each.css_first("h1") and 2 * len(each.text()) > size)], root)
    if root.tag == "body":
        # The site's banner and name, unless they hold the only title.
        banners = root.css("header:not(article *, section *), h1:has(> a[href]:not([href^='#']))")
        titles = len(root.css("h1"))
        remove([each for each in banners if not titles or len(each.css("h1")) < titles], root)
    return root


def remove(elements: list[LexborNode], root: LexborNode) -> None:
    for element in elements:
        if element.mem_id != root.mem_id:
            element.decompose(recursive=False)


def link_lists(root: LexborNode) -> list[LexborNode]:
    """Lists and bars of nothing but links within the site, and indexes, whose many links have a few words each."""
    lists = root.css(":is(ul, ol):not(li *), div:has(> a + a):not(:has(> div, > p, > pre))")
    indexes = root.css(":is(ul, ol, dl, table):not(li *, dd *, td *)")
    return [
        each
        for holders, (fewest, share) in ((lists, _LIST), (indexes, _INDEX))
        for each in holders
        if len(links := each.css(_INNER_LINK)) >= fewest and _share(links, each) > share
    ]


def _share(links: list[LexborNode], whole: LexborNode) -> float:
    linked = "".join(link.text() for link in links)
    return len(_NOT_LETTERS.sub("", linked)) / max(len(_NOT_LETTERS.sub("", whole.text())), 1)
