"""The report: one printable page that needs no other file."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from NoduleClassifierLib.clinical.assessment import assess
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.reports import advice, dictation, text
from NoduleClassifierLib.reports.pictures import colors, key_images
from NoduleClassifierLib.reports.pictures.growth_chart import growth_chart
from NoduleClassifierLib.reports.pictures.overview import Overview
from NoduleClassifierLib.reports.questions import open_questions
from NoduleClassifierLib.storage.atomic import replacing


def write_html(
    case: Case, ct: Scan, earlier_ct: Scan | None, identity: Mapping[str, str], path: Path
) -> None:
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
        nodules=[
            (finding, nodule, key_images.key_images(finding, ct, earlier_ct))
            for finding, nodule in zip(case.findings, assessment.nodules, strict=True)
        ],
        exam_text=dictation.describe_exam(case),
        findings_text=dictation.findings_text(case, assessment),
        impression=dictation.impression_text(case, assessment),
        questions=open_questions(case, assessment),
        overview=Overview.of(ct) if case.findings else None,
        growth_chart=growth_chart,
        identity=identity,
        version=VERSION,
        pixels=key_images.PIXELS,
        advice=advice,
        colors=colors,
        text=text,
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")
