"""The outline of reStructuredText, which docutils parses. Sphinx's directives and roles are read for their text."""

import re
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from docutils.core import publish_doctree
from docutils.parsers.rst import Directive, Parser, directives, roles
from docutils.parsers.rst.languages import en
from docutils.parsers.rst.states import Inliner

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source
from clsi_server.formats.prose import read_plain
from clsi_server.formats.sections.outline import Block, Heading, Mark, Outline, definition

_LONGEST_LINE = 10_000  # docutils' own limit
_LONGEST_PARAGRAPH, _MOST_SUBSTITUTED = 20_000, 100
_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "report_level": 5,
    "halt_level": 5,
    "doctitle_xform": False,
    "syntax_highlight": "none",
    "auto_id_prefix": "id",  # as in Sphinx
    "line_length_limit": _LONGEST_LINE,
}
_DIRECTIVE = re.compile(r"\.\. +([\w:+.-]{1,100}?) ?::")
_ROLE = re.compile(r":([\w+.-]{1,50}(?::[\w+.-]{1,50})?):`")
_OPTION = re.compile(r":[\w -]+:( |$)")
_EXPLICIT_TARGET = re.compile(r"(?<=\S)\s*<[^<>]*>$")
_CODE = {"code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "productionlist", "math"}
_LINKS = {"toctree", "contents"}
_UNSEEN = {"index", "highlight", "literalinclude", "tabularcolumns", "sectionauthor", "moduleauthor", "testsetup"}
_MODULES = {"module", "currentmodule"}
_CLASSES = {"class", "exception"}
_OBJECTS = {
    *_CLASSES,
    "function",
    "method",
    "classmethod",
    "staticmethod",
    "attribute",
    "property",
    "data",
    "decorator",
}


class _SphinxDirective(Directive):
    """Any directive that docutils lacks. With no arguments or options declared, all of it arrives as content."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        name, lines = self.name.lower().removeprefix("py:"), list(self.content)
        # What stands on the directive's own line, and up to the first blank one, is its arguments and options.
        written = self.block_text.split("\n")
        has_head = bool(written[0].partition("::")[2].strip() or "".join(written[1:2]).strip())
        head = [*lines, ""].index("") if has_head else 0
        arguments = [line.strip() for line in lines[:head] if not _OPTION.match(line)]
        if name in _MODULES:
            self.state.document["module"] = "".join(arguments[:1]).removesuffix("None")
        if name in _LINKS:
            return [nodes.container(links=True)]
        if name in _UNSEEN | _MODULES:
            return []
        if name in _CODE:
            return [nodes.literal_block(text="\n".join(lines[head:] or arguments))]
        document, body = self.state.document, nodes.container()
        owner = document.get("owner", "")
        if name in _OBJECTS and arguments:
            body["terms"] = [(term, self._anchor(term)) for term in arguments]
            document["owner"] = body["terms"][0][1] if name in _CLASSES else owner
        else:
            body += nodes.paragraph("", "", *self.state.inline_text(" ".join(arguments), self.lineno)[0])
        self.state.nested_parse(self.content[head:], self.content_offset + head, body)
        document["owner"] = owner
        return [body]

    def _anchor(self, signature: str) -> str:
        """Sphinx's id for a Python object: its name, after those of its class or module."""
        name, owner = signature.partition("(")[0].strip(), self.state.document.get("owner")
        if owner:
            return f"{owner}.{name.removeprefix(owner.rpartition('.')[2] + '.')}"
        return f"{self.state.document.get('module', '')}.{name}".removeprefix(".")


def _sphinx_role(_name: str, raw: str, text: str, *_: Any, **__: Any) -> tuple[list[nodes.Node], list[nodes.Node]]:
    return [nodes.inline(raw, _EXPLICIT_TARGET.sub("", text).lstrip("~!"))], []


class _Parser(Parser):
    """Refuses what docutils would take quadratic or exponential time over."""

    def __init__(self) -> None:
        inliner: Any = Inliner()  # A subclass would lose the patterns that this reads from its own class.
        parse = inliner.parse

        def parse_if_short(text: str, *more: Any) -> Any:
            if len(text) > _LONGEST_PARAGRAPH:
                raise _refusal(f"It has a paragraph of over {_LONGEST_PARAGRAPH:,} characters. Split that paragraph.")
            return parse(text, *more)

        inliner.parse = parse_if_short
        super().__init__(inliner=inliner)

    def parse(self, inputstring: str, document: nodes.document) -> None:
        super().parse(inputstring, document)
        defined = {name.lower(): each for name, each in document.substitution_defs.items()}
        sizes: dict[str, int] = {}

        def size(name: str) -> int:
            if name in defined and name not in sizes:
                sizes[name] = 0  # docutils reports a circle
                inner = defined[name].findall(nodes.substitution_reference)
                sizes[name] = sum(1 + size(each["refname"].lower()) for each in inner)
            return sizes.get(name, 0)

        if any(size(name) > _MOST_SUBSTITUTED for name in defined):
            raise _refusal(f"One of its substitutions expands to over {_MOST_SUBSTITUTED} others. Write it out.")


def _refusal(message: str) -> InvalidInput:
    return InvalidInput("unreadable_file", message)


def read_rst(source: Source, charset: str | None) -> Outline:
    plain = read_plain(source, charset)
    if max(map(len, plain.text.expandtabs().split("\n"))) > _LONGEST_LINE:
        raise _refusal(f"It has a line of over {_LONGEST_LINE:,} characters. Wrap that line.")
    # docutils drops what an unknown directive holds, and has no hook for unknown names.
    for name in set(map(str.lower, _DIRECTIVE.findall(plain.text))):
        if name not in en.directives or name in _CODE | _LINKS | _OBJECTS:
            directives.register_directive(name, _SphinxDirective)
    for name in set(map(str.lower, _ROLE.findall(plain.text))) - en.roles.keys():
        roles.register_local_role(name, _sphinx_role)  # type: ignore[arg-type]
    document = publish_doctree(plain.text, parser=_Parser(), settings_overrides=_SETTINGS)
    fields = dict(_field(each) for info in document.findall(nodes.docinfo) for each in info.children)
    return Outline(list(_blocks(document, 0)), fields.get("title", ""), fields, plain.warnings)


def _field(node: Any) -> tuple[str, str]:
    return (node[0].astext(), node[1].astext()) if isinstance(node, nodes.field) else (node.tagname, node.astext())


def _blocks(parent: Any, level: int) -> Iterator[Block]:
    for node in parent.children:
        if isinstance(node, nodes.Invisible | nodes.system_message | nodes.docinfo | nodes.decoration):
            continue
        if isinstance(node, nodes.title) and isinstance(parent, nodes.section):
            # A label's id comes after the one made from the title, and outlasts a change of wording.
            yield Heading(level, node.astext(), parent["ids"][-1])
        elif isinstance(node, nodes.FixedTextElement):
            yield node.astext()
        elif isinstance(node, nodes.TextElement | nodes.Text):
            yield " ".join(node.astext().split())
        elif node.get("links"):
            yield Mark.LINKS
        elif node.get("terms"):
            yield from [*definition(node["terms"]), *_blocks(node, level), Mark.END]
        else:
            yield from _blocks(node, level + isinstance(node, nodes.section))
