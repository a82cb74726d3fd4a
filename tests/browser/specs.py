"""Small specs, and what a check found."""

SMALL = {"width": 300, "height": 200}


def spec(*elements, **more):
    """An element may be given by its id alone."""
    listed = [{"id": one} if isinstance(one, str) else one for one in elements]
    return {"elements": listed, "pixels": False, "waitMs": 0, "viewport": SMALL, **more}


def keys(verification):
    return [finding.key for finding in verification.findings]
