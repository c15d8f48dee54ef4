"""The outline of Markdown and MDX, by way of the HTML that they stand for."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin

from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import read_plain
from clsi_server.formats.sections.front_matter import split_front_matter
from clsi_server.formats.sections.html import fragment_blocks
from clsi_server.formats.sections.outline import Names, Outline, slug

# {#name} as in Pandoc and Docusaurus, {: #name } as in MkDocs, and {/* #name */} as in MDX.
_CUSTOM_ANCHOR = re.compile(r"\\?\{(?::|/\*)? *#([^\s{}\\*]+)[^{}]*\}$")
_NAMED_ANCHOR = re.compile(r"<a\s[^>]*\b(id|name)=", re.IGNORECASE)
_KEPT_TAG = re.compile(r"</?(a|br)\b", re.IGNORECASE)
# Lines that instruct a site's generator: the fences of Docusaurus's notes, MyST's labels, and [TOC].
_INSTRUCTION = r":{3,}+[\w{}-]*+|\([\w.-]++\)=|\[\[?_?(?i:toc)_?\]\]?"
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_COMPONENT = rf"""</?(?:[A-Z]|[a-z]++(?=\s[^<>{{]*+\{{))[\w.]*+(?:"[^"]*+"|'[^']*+'|{_BRACES}|[^<>{{}}"'])*+>"""
_JSX = re.compile(rf"{_COMPONENT}|</?>|\{{/\*(?:[^*{{]|\*(?!/)|\{{(?!/\*))*+\*/\}}")
_MODULE = r"(?:import|export) (?:.|\n(?!\n))*+"


def read_markdown(source: Source, charset: str | None, *, mdx: bool = False) -> Outline:
    plain = read_plain(source, charset)
    fields, text, warnings = split_front_matter(plain.text.replace("\0", ""))
    parser, anchors = _parser(mdx), Names()
    tokens = parser.parse(text)
    for at, token in enumerate(tokens):
        if token.type == "heading_open":
            _give_anchor(token, tokens[at + 1], anchors)
        if token.children:
            # A <title> or <select> that a sentence mentions would swallow the rest of the page.
            token.children = [
                each for each in token.children if each.type != "html_inline" or _KEPT_TAG.match(each.content)
            ]
    blocks = fragment_blocks(parser.renderer.render(tokens, parser.options, {}))
    return Outline(blocks, str(fields.get("title") or ""), fields, plain.warnings + warnings)


def read_mdx(source: Source, charset: str | None) -> Outline:
    return read_markdown(source, charset, mdx=True)


def _give_anchor(heading: Token, inline: Token, anchors: Names) -> None:
    children = inline.children or []
    if custom := _CUSTOM_ANCHOR.search(inline.content):
        if children:
            children[-1].content = _CUSTOM_ANCHOR.sub("", children[-1].content)
        heading.attrSet("id", custom[1])
        return
    words = "".join(each.content for each in children if each.type in ("text", "code_inline"))
    anchor = anchors.unique(slug(words))
    if not _NAMED_ANCHOR.search(inline.content):
        heading.attrSet("id", anchor)


@cache
def _parser(mdx: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).use(admon_plugin)
    within = rf"(?:{_INSTRUCTION}|{_JSX.pattern}) *+$" if mdx else rf"(?:{_INSTRUCTION}) *+$"
    # An import does not interrupt a paragraph.
    in_paragraph, anywhere = re.compile(within, re.M), re.compile(f"{within}|^{_MODULE}" if mdx else within, re.M)

    def skip_lines(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
        found = (in_paragraph if silent else anywhere).match(state.src, state.bMarks[line] + state.tShift[line])
        if not found or state.is_code_block(line):
            return False
        if not silent:
            state.line = line + 1 + found[0].count("\n")
        return True

    parser.block.ruler.before("table", "unseen", skip_lines, {"alt": ["paragraph"]})
    if mdx:
        parser.disable("code")  # what a component holds is indented, and is no code
        parser.inline.ruler.before("autolink", "jsx", _skip_jsx)
    return parser


def _skip_jsx(state: StateInline, _silent: bool) -> bool:
    found = _JSX.match(state.src, state.pos, state.posMax)
    if found:
        state.pos = found.end()
    return found is not None
