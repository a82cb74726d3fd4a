"""The report as one HTML file that needs nothing else."""

import base64
from importlib.resources import files
from typing import Any

import orjson
from markupsafe import Markup

from ues.evals.report.case_list import CaseList
from ues.evals.report.content import Report
from ues.evals.report.wording import MAX_TEXT_CHARS, templates
from ues.hashing import hasher
from ues.redaction import Redactor
from ues.settings import Project


def to_html(report: Report, project: Project) -> str:
    """`project` is where the failure images are."""
    redact = Redactor(limit=MAX_TEXT_CHARS)

    cases = CaseList(report, project, redact)

    def data() -> Markup:
        """Called at the end of the page, when its counts have added their groups."""
        # With no `<` in it, the data can neither end its element nor open a comment.
        return Markup(orjson.dumps(cases.page_data()).replace(b"<", rb"\u003c").decode())

    def finalize(value: Any) -> Any:
        return value if isinstance(value, Markup) else redact(str(value))

    environment = templates(finalize, autoescape=True)
    environment.filters |= {"share": _share, "offset": _offset}
    environment.filters["group_number"] = cases.add_group
    style = _asset("report.css") + _asset("cases.css")
    script = "\n".join(_asset(f"{name}.js") for name in ("elements", "pictures", "case", "report"))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_source(style)}; "
        f"script-src {_source(script)}; base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("report.html").render(
        report=report,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
        data=data,
    )


def static_page(name: str, **values: Any) -> str:
    """A page with no script, in the report's styles and those of `name`.css. It masks nothing."""
    environment = templates(lambda value: value, autoescape=True)
    environment.filters |= {"share": _share, "offset": _offset}
    style = _asset("report.css") + _asset(f"{name}.css")
    policy = f"default-src 'none'; img-src data:; style-src {_source(style)}; base-uri 'none'"
    template = environment.get_template(f"{name}.html")
    return template.render(policy=Markup(policy), style=Markup(style), **values)


def _asset(name: str) -> str:
    return (files("ues.evals.report") / "templates" / name).read_text(encoding="utf-8")


def _source(content: str) -> str:
    """A content security policy source that allows only this text, in case escaping fails."""
    return f"'sha256-{base64.b64encode(hasher(content.encode()).digest()).decode()}'"


def _share(value: float | None, whole: float | None) -> str:
    """A length in a chart."""
    return f"{min(max(100 * value / whole, 0), 100) if value and whole else 0:.2f}%"


def _offset(value: float, reach: float) -> str:
    """A place on an axis from minus `reach` to plus `reach`."""
    return _share(value + reach, 2 * reach)
