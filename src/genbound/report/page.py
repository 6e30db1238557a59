"""The page: one HTML file with no script, image or font, whose pictures are CSS and SVG."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from genbound import __version__
from genbound.certificate.wording import legible
from genbound.report.accounts import accounts
from genbound.report.blocks import COLOURS, Section, shortened, tick_text
from genbound.report.cards import cards
from genbound.report.certified import CERTIFIED, further_bounds
from genbound.report.content import Content
from genbound.report.headline import opening
from genbound.report.proof import closing

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc][^'`]*['`]")


def sections(content: Content) -> list[Section]:
    """The page, its print and the Markdown all show these."""
    makers = opening, further_bounds, accounts, cards, closing
    return [section for make in makers for section in make(content)]


def render_page(content: Content) -> str:
    shown = {
        "certificate": content.certificate,
        "tags": content.tags,
        "sections": sections(content),
    }
    return _templates().get_template("page.html").render(shown)


def _shown(value: object) -> object:
    """The mark keeps the figures after a name in Arabic or Hebrew from being turned round."""
    return _RIGHT_TO_LEFT.sub("\\g<0>\u200e", legible(value)) if type(value) is str else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("genbound.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"colours": COLOURS, "certified": CERTIFIED, "version": __version__}
    templates.globals |= {"shortened": shortened, "tick_text": tick_text}
    return templates
