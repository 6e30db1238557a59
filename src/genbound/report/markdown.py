"""The report in Markdown, for a model card or a pull request."""

import re

from genbound.certificate.wording import legible
from genbound.report.blocks import Bars, Block, Code, Facts, Heading, Items
from genbound.report.content import Content
from genbound.report.page import sections

_MARKUP = re.compile(r"[\\`*_\[\]<>|$~&{}]|^[#+=-]|(?<=^\d)[.)](?= )")
# Hosts turn mentions, references, emoji codes and addresses into links even when they are escaped.
_LINKED = re.compile(r"@|#(?=\d)|:(?=[/\w])|(?<=www)\.", re.IGNORECASE)
_WORD_JOINER = "&#8288;"


def render_markdown(content: Content) -> str:
    parts = ["### Error certificate", f"**{_plain(content.certificate.statement)}**"]
    parts.append(" · ".join(text for _, text in content.tags))
    for section in filter(lambda section: section.in_summary, sections(content)):
        parts += [f"#### {section.title}" * bool(section.title), *map(_block, section.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"**{_plain(block)}**"
        case Code():
            fence = "`" * max(3, 1 + max(map(len, re.findall("`*", block))))
            return f"{fence}sh\n{block}\n{fence}"
        case str():
            return _plain(block)
        case Items():
            return "\n".join(f"- {_plain(item)}" for item in block)
        case Facts():
            return "\n".join(f"- **{_plain(row[0])}:** {_plain(row[1])}" for row in block)
        case Bars():
            cells = [("", block.axis, ""), *((b.label, b.text, b.note) for b in block.bars)]
            head, *rest = (f"| {' | '.join(map(_plain, row))} |" for row in cells)
            rule = [f"\n{_plain(block.rule[0])}."] if block.rule else []
            return "\n".join([head, "|---|--:|---|", *rest, *rule])
    return ""


def _plain(text: str) -> str:
    """One line that shows as it is written."""
    escaped = _MARKUP.sub(r"\\\g<0>", re.sub(r"\s+", " ", legible(text), flags=re.ASCII).strip())
    return _LINKED.sub(rf"\g<0>{_WORD_JOINER}", escaped)
