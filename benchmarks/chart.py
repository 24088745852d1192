"""Ratios as a bar chart in SVG."""

from collections.abc import Mapping

_COLOURS = ("#3b82c4", "#e0762b", "#3a9d6b")
_LEFT, _WIDTH, _TOP, _BAR = 160, 480, 56, 11


def bar_chart(ratios: Mapping[int, Mapping[str, float]]) -> str:
    """For each number of threads, each case's speed as a multiple of its fastest peer's."""
    names = list(next(iter(ratios.values())))
    scale = _WIDTH / max(1, *(ratio for series in ratios.values() for ratio in series.values()))
    pitch = _BAR * len(ratios) + 8
    height = _TOP + pitch * len(names) + 22
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LEFT + _WIDTH + 50}" height="{height}"'
        ' font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="#fff"/>',
        '<text x="10" y="20" font-size="14">Speed as a multiple of the fastest of ONNX Runtime, '
        "OpenVINO and PyTorch</text>",
    ]
    for row, name in enumerate(names):
        y = _TOP + row * pitch + pitch / 2
        parts.append(f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{name}</text>')
    for number, (threads, series) in enumerate(ratios.items()):
        colour, label = _COLOURS[number % len(_COLOURS)], f"{threads} thread{'s' * (threads > 1)}"
        parts.append(f'<text x="{_LEFT + 90 * number}" y="42" fill="{colour}">■ {label}</text>')
        for row, name in enumerate(names):
            y, length = _TOP + row * pitch + number * _BAR, round(series[name] * scale)
            parts += (
                f'<rect x="{_LEFT}" y="{y}" width="{length}" height="{_BAR - 1}" fill="{colour}"/>',
                f'<text x="{_LEFT + length + 4}" y="{y + 9}">{series[name]:.2f}</text>',
            )
    x = round(_LEFT + scale)
    parts += (
        f'<path d="M{x} {_TOP - 6}V{height - 22}" stroke="#000" stroke-opacity=".5"/>',
        f'<text x="{x}" y="{height - 8}" text-anchor="middle">level with the peer</text></svg>',
    )
    return "\n".join(parts) + "\n"
