"""The screen sizes that a responsive check tries."""

MATRIX = (
    {"id": "mobile", "width": 390, "height": 844},
    {"id": "tablet", "width": 768, "height": 1024},
    {"id": "desktop", "width": 1440, "height": 900},
    {"id": "wide", "width": 1920, "height": 1080},
)
MAX_VIEWPORTS = 8
WIDEST_TOUCH_SCREEN = 1024
