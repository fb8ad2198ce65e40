"""The report: one printable page that needs no other file."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from NoduleClassifierLib.clinical.assessment import assess
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.reports import advice, text
from NoduleClassifierLib.reports.pictures import colors, key_images
from NoduleClassifierLib.storage.atomic import replacing


def write_html(case: Case, ct: Scan, identity: Mapping[str, str], path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    assessment = assess(case)
    page = templates.get_template("report.html").render(
        case=case,
        exam=assessment.exam,
        nodules=[
            (finding, nodule, key_images.key_images(finding, ct) if finding.outline else [])
            for finding, nodule in zip(case.findings, assessment.nodules, strict=True)
        ],
        identity=identity,
        version=VERSION,
        pixels=key_images.PIXELS,
        advice=advice,
        colors=colors,
        text=text,
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")
