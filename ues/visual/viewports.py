"""The screen sizes that a responsive check tries, and its default limits."""

MATRIX = (
    {"id": "mobile", "width": 390, "height": 844},
    {"id": "tablet", "width": 768, "height": 1024},
    {"id": "desktop", "width": 1440, "height": 900},
    {"id": "wide", "width": 1920, "height": 1080},
)
MAX_VIEWPORTS = 8
WIDEST_TOUCH_SCREEN = 1024
MIN_TOUCH = 44
OVERLAP_RATIO = 0.15


def touch_size(width: float, min_touch: float) -> float:
    """Targets need a finger's size only on screens that are touched."""
    return min_touch if width <= WIDEST_TOUCH_SCREEN else 0
