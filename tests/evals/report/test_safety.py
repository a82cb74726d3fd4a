"""A summary is input: its text stays text, its secrets stay out, and it picks no file to embed."""

import base64
import hashlib
import re

import pytest
from markdown_it import MarkdownIt

from ues import bundled
from ues.evals.report import images as image_module
from ues.evals.report.html import to_html
from ues.evals.report.markdown import MAX_CHARS, to_markdown
from ues.files import write_atomically
from ues.settings import Project

PNG = (bundled.FIXTURES / "visual" / "shop.png").read_bytes()
FAILURES = ".ues-cache/visual-failures"


def tags(markdown):
    return re.findall(r"<[^>]*>", MarkdownIt().enable(["table", "strikethrough"]).render(markdown))


@pytest.mark.parametrize(
    "text",
    [None, "- item", "1. item", "> quote", "---", "`code` **bold** ~~gone~~ &lt; \\", "a\rb"],
)
def test_text_adds_no_markup_to_markdown(saying, report_of, hostile, text):
    for sides in (slice(1, 2), slice(0, 2)):
        markdown = to_markdown(report_of(*saying(text or hostile)[sides]))
        assert tags(markdown) == tags(to_markdown(report_of(*saying("plain")[sides])))
        outside_code = re.sub(r"(?ms)^(`+)text$.*?^\1$", "", markdown)
        assert not re.search(r"@someone|https://|www\.a", outside_code)


def test_text_adds_no_markup_to_html(saying, report_of, hostile, tmp_path):
    def elements(text):
        return re.findall(r"<[!/\w]+", to_html(report_of(*saying(text)), Project(tmp_path)))

    assert elements(hostile) == elements("a plain text, which also sorts before the other names")


@pytest.mark.parametrize("secret", ['own "value" 12345', "sk-ant-api03-Zq81xLw0Ab"])
def test_no_secret_appears(saying, report_of, tmp_path, monkeypatch, secret):
    monkeypatch.setenv("SHOP_API_KEY", 'own "value" 12345')
    report = report_of(*saying(f"use {secret} here"))
    for text in (to_html(report, Project(tmp_path)), to_markdown(report)):
        assert "redacted" in text
        assert secret[-5:] not in text


def test_evidence_named_like_a_credential_is_masked(make_runs, make_summary, report_of, tmp_path):
    fields = {"evidence": {"apiKey": "plainword", "sent": [{"Authorization": "Basic plainword"}]}}
    page = to_html(
        report_of(make_summary("s.json", make_runs("t", fields=fields))), Project(tmp_path)
    )
    assert (page.count("[redacted]"), "plainword" in page) == (2, False)


def test_markdown_fits_a_comment(make_runs, make_summary, report_of):
    fields = {"message": "`" * 50_000}
    runs = [make_runs(f"{n}{'*' * 500}", "F", suite=str(n), fields=fields) for n in range(100)]
    markdown = to_markdown(report_of(make_summary("s.json", *runs)))
    assert len(markdown) <= MAX_CHARS
    assert "And 95 more; the HTML report has them all." in markdown


@pytest.fixture
def embedding(make_runs, make_summary, report_of, data_in, tmp_path):
    """The page's images and notes, for a summary that names a file and claims its content."""

    def embed(name, content=PNG):
        shot = {"id": "page", "images": {"actual": name}}
        hashes = {name: hashlib.sha256(content).hexdigest()}
        fields = {"evidence": {"screenshots": [shot], "imageHashes": hashes}}
        report = report_of(make_summary("s.json", make_runs("t", "F", fields=fields)))
        data = data_in(to_html(report, Project(tmp_path / "project")))
        images = [base64.b64decode(image["base64"]) for image in data["images"].values()]
        return images, data["cases"][0]["shots"][0]["images"]["actual"].get("missing")

    return embed


def test_only_this_runs_own_failure_images_are_embedded(embedding, tmp_path):
    root = tmp_path / "project"
    for name in (f"{FAILURES}/a.png", "private.png", "../outside.png"):
        write_atomically(root / name, PNG)
    write_atomically(root / FAILURES / "text.png", b"no image")
    (root / FAILURES / "link.png").symlink_to(root / "private.png")
    assert embedding(f"{FAILURES}/a.png") == ([PNG], None)
    for name, content, why in (
        (f"{FAILURES}/a.png", b"what an earlier run wrote", "not the image that this run wrote"),
        (f"{FAILURES}/text.png", b"no image", "not the image"),
        (f"{FAILURES}/gone.png", PNG, "not on this machine"),
        (f"{FAILURES}/{'long' * 99}.png", PNG, "not on this machine"),
        (f"{FAILURES}/link.png", PNG, "folder of failure images"),
        (f"{FAILURES}/../../private.png", PNG, "folder of failure images"),
        (f"{FAILURES}/\0.png", PNG, "folder of failure images"),
        (f"{FAILURES}/\ud800.png", PNG, "folder of failure images"),
        ("../outside.png", PNG, "folder of failure images"),
        (str(tmp_path / "outside.png"), PNG, "folder of failure images"),
    ):
        images, note = embedding(name, content)
        assert (images, why in note) == ([], True), name


def test_images_stop_at_the_limit(embedding, tmp_path, monkeypatch):
    write_atomically(tmp_path / "project" / FAILURES / "a.png", PNG)
    monkeypatch.setattr(image_module, "MAX_EMBEDDED_BYTES", 0)
    images, note = embedding(f"{FAILURES}/a.png")
    assert not images
    assert "already has 0 MB of images" in note
