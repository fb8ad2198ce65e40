"""A nodule's volume over three or more exams, as SVG, for the report and the panel."""

from NoduleClassifierLib.core.finding import Finding

WIDTH, HEIGHT = 240, 100
_LEFT, _RIGHT, _TOP, _BOTTOM = 26, 214, 18, 82
_MONTH_DAYS = 30.44
_ROOM_FOR_A_LABEL = 42


def growth_chart(finding: Finding) -> str:
    """Empty with fewer exams. It holds numbers only, and no text of the user's."""
    earlier, size = finding.facts.earlier, finding.size
    if not (size and earlier and earlier.history):
        return ""
    exams = [(0, size.volume_mm3), (earlier.days, earlier.like_volume_mm3), *earlier.history[::-1]]
    longest, largest = exams[-1][0], max(mm3 for _, mm3 in exams)
    points = [
        (_RIGHT - (_RIGHT - _LEFT) * ago / longest, _BOTTOM - (_BOTTOM - _TOP) * mm3 / largest)
        for ago, mm3 in exams
    ]
    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        f'<path d="M4 {_BOTTOM}H{WIDTH - 4}" stroke="#999"/>',
        f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" stroke="#06c"/>',
    ]
    labelled_at = float("inf")
    for (ago, mm3), (x, y) in zip(exams, points, strict=True):
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5" fill="#06c"/>')
        if labelled_at - x >= _ROOM_FOR_A_LABEL:
            labelled_at, when = x, f"-{ago / _MONTH_DAYS:.0f} months" if ago else "now"
            parts.append(
                f'<text x="{x:.1f}" y="{y - 6:.1f}">{mm3:.0f} mm³</text>'
                f'<text x="{x:.1f}" y="{_BOTTOM + 12}">{when}</text>'
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        f'width="{1.25 * WIDTH:g}" height="{1.25 * HEIGHT:g}" font-size="8" '
        f'font-family="sans-serif" text-anchor="middle">{"".join(parts)}</svg>'
    )
