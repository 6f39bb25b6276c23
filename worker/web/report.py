"""The report: the page, its code and its data in one file that loads nothing."""

import base64
import hashlib
import html
import re
from urllib.parse import quote

from worker.output.results import encode
from worker.terminal import printable
from worker.web.assets import asset
from worker.web.report_data import Reported, report_data

# They take the place of the page's scripts in live/.
OWN_SCRIPTS = ("report/contents.js", "report/head.js", "report/feed.js")


def report_html(title: str, analysis: Reported) -> str:
    title = printable(title)
    before, links, middle, after = re.split("<!-- /?head -->|(?=</body>)", asset("index.html"))
    shared_scripts = re.findall(r'"static/(?!live/)(.+\.js)"', links)
    script = f"/*\n{asset('vendor/uPlot.LICENSE')}*/\n"
    script += "\n".join(map(asset, [*shared_scripts, *OWN_SCRIPTS]))
    style = "\n".join(map(asset, re.findall(r'"static/(.+\.css)"', links)))
    policy = (
        f"default-src 'none'; img-src data:; script-src {_hash(script)}; style-src {_hash(style)}"
    )
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>{html.escape(title)}</title>\n"
        f'<link rel="icon" href="data:image/svg+xml,{quote(asset("icon.svg"))}">\n'
        f"<style>{style}</style>"
    )
    # With no "<" left in it, nothing in the data can end its element.
    inert = encode(report_data(title, analysis)).decode().replace("<", r"\u003c")
    scripts = (
        f'<script id="report" type="application/json">{inert}</script><script>{script}</script>'
    )
    return before + head + middle + scripts + after


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
